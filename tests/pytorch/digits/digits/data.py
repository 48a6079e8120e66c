import random
from pathlib import Path

import numpy as np
import torch
from PIL import Image


def find_images(folder):
    """Each image with its label, which is the name of its folder."""
    return [(path, int(path.parent.name)) for path in sorted(Path(folder).glob("*/*.png"))]


def split(examples):
    shuffled = random.Random(0).sample(examples, len(examples))
    return shuffled[len(examples) // 5 :], shuffled[: len(examples) // 5]


class Images(torch.utils.data.Dataset):
    def __init__(self, examples):
        self.examples = examples

    def __len__(self):
        return len(self.examples)

    def __getitem__(self, index):
        path, label = self.examples[index]
        return torch.from_numpy(np.asarray(Image.open(path), dtype=np.float32) / 255), label


def loader(examples, cfg, shuffle=False):
    images = Images(examples)
    return torch.utils.data.DataLoader(images, cfg.batch_size, shuffle, num_workers=cfg.workers)
