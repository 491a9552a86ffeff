translator:
  name: cut
  options:
    generator: {width: 64, downs: 2, blocks: 9, end_kernel: 7, padding: reflect, upsampling: transposed, residual: false}
    critic: {kind: patchgan, width: 64, downs: 3}
    nce: 1
    patches: 256
    head_width: 256
    adversarial: {loss: least_squares, augment: []}
    content: {correlation: 0}
    optimizer: {betas: [0.5, 0.999], rate: 2.0e-4, schedule: linear}
fit: {batch: 1, size: 256, resolution: 286, mirror: true}
