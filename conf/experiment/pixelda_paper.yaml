# MNIST to MNIST-M as published, which ran for fit.steps=500000.
translator:
  name: pixelda
  options:
    architecture: paper
    width: 64
    blocks: 6
    residual: false
    adversarial: {weight: 0.0113, loss: logistic, augment: []}
    content: {correlation: 0, semantic: 0.0101, judge: both, private_stem: true, masked_pmse: 0}
    optimizer: {betas: [0.5, 0.999], rate: 1.0e-3, weight_decay: 1.0e-5, clip: 5, schedule: staircase, factor: 0.95, interval: 20000}
task: {options: {backbone: lenet}}
fit: {batch: 32}
