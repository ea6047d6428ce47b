# Over the `nano` preset: a network and a batch small enough for 21 cells on two cores.
model:
  expert_width: 64
  expert_mlp: 128
  head_width: 32
  nano:
    nano_width: 64
    nano_layers: 2
    stem_width: 16
train:
  steps: 5000
  batch_size: 16
  learning_rate: 8e-3
  backbone_learning_rate: 8e-3
data:
  rendering:
    draft: true
