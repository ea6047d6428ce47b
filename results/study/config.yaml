# Over the `nano-libero` preset: a network and a budget small enough for two cores.
model:
  image_size: 64
  output_norm: false
  expert_width: 64
  expert_mlp: 128
  head_width: 32
train:
  steps: 1000
  batch_size: 32
  learning_rate: 5e-3
  backbone_learning_rate: 5e-4
  affordance_weight: 10
  shift: 1
  held_out: 2
data:
  rendering:
    size: 64
runtime:
  precision: fp32
  micro_batch: 32
  measure_every: 250
  save_every: 1000
