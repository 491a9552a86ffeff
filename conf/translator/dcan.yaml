encoder: resnet18.a1_in1k # a convolutional timm model
pretrained: true
weights: null # a file, in place of the download
levels: 1 # of the encoder; the deepest is aligned
convolutions: 2 # in the decoder, at each scale
padding: reflect
style: 1.0
optimizer: {rate: 2.0e-3, betas: [0.9, 0.999]}
task_layer: 2 # under joint=true, the task network is aligned after this convolution
when:
  joint: {content: {semantic: 0.1}} # the task loss reaches the generator
