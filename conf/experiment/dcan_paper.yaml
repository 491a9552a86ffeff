# VGG-16 stands in for VGG-19: translator.encoder=vgg19.tv_in1k gives that.
translator:
  name: dcan
  options:
    encoder: vgg16.tv_in1k
    levels: 4
    convolutions: 2
    padding: reflect
    content: {correlation: 0}
    optimizer: {betas: [0.9, 0.999], rate: 1.0e-4}
fit: {batch: 4, size: 256, resolution: 512, mirror: true}
