import hydra
import torch
from digits.data import find_images, loader, split
from digits.model import network


def fit(model, examples, cfg):
    optimiser = torch.optim.SGD(model.parameters(), lr=cfg.lr, momentum=0.9)
    batches = loader(examples, cfg, shuffle=True)
    for epoch in range(cfg.epochs):
        for images, labels in batches:
            loss = torch.nn.functional.cross_entropy(model(images), labels)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch}: loss {loss.item():.3f}")


@torch.no_grad()
def classify(model, examples, cfg):
    return torch.cat([model(images).argmax(1) for images, _ in loader(examples, cfg)]).tolist()


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(cfg):
    torch.manual_seed(cfg.seed)
    train, valid = split(find_images(cfg.data_dir))
    model = network(cfg.model.width)
    fit(model, train, cfg)
    torch.save(model.state_dict(), "model.pt")
    predicted = classify(model.eval(), valid, cfg)
    right = sum(said == label for said, (_, label) in zip(predicted, valid, strict=True))
    print(f"accuracy {right / len(valid):.3f}")


if __name__ == "__main__":
    main()
