# Over the `nano` preset: a narrower network, which sees more samples in the same time.
model:
  expert_width: 96
  expert_mlp: 192
  head_width: 48
  nano:
    nano_width: 96
    nano_layers: 3
train:
  steps: 28000
  learning_rate: 5e-3
  backbone_learning_rate: 5e-3
  weight_decay: 0.03
  affordance_weight: 10
  shift: 2
runtime:
  log_every: 250
  measure_every: 1000
  save_every: 1000
