# The scene recipe, with the last encoder block and the first decoder block shared.
translator:
  name: unit
  options:
    generator: {width: 64, downs: 2, blocks: 3, end_kernel: 7, padding: reflect, residual: false}
    shared_blocks: 1
    critic: {kind: plain, width: 64, downs: 4, scales: 3}
    reconstruction: 10
    cycle: 10
    kl: 0.01
    adversarial: {loss: least_squares, augment: []}
    content: {correlation: 0}
    optimizer: {betas: [0.5, 0.999], rate: 1.0e-4, weight_decay: 1.0e-4, schedule: staircase, factor: 0.5, interval: 100000}
fit: {batch: 1, size: 256, resolution: 256, mirror: true}
