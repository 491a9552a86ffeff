# The published run is 200 epochs: fit.steps = 200 x the number of images.
translator:
  name: cyclegan
  options:
    generator: {width: 64, downs: 2, blocks: 9, end_kernel: 7, padding: reflect, upsampling: transposed, residual: false}
    critic: {kind: patchgan, width: 64, downs: 3}
    cycle: 10
    content: {correlation: 0, identity: 5}
    adversarial: {loss: least_squares, history: 50, augment: []}
    optimizer: {betas: [0.5, 0.999], rate: 2.0e-4, schedule: linear}
fit: {batch: 1, size: 256, resolution: 286, mirror: true}
