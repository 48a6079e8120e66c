data_dir: images
seed: 0
epochs: 2
lr: 0.01
batch_size: 64
workers: 1
model:
  width: 32
