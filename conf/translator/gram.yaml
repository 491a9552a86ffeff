generator: {blocks: 1, residual: true}
encoder: resnet18.a1_in1k # a convolutional timm model
pretrained: true
weights: null # a file, in place of the download
levels: 2 # of the encoder. The deepest holds the content
style: 10.0
optimizer: {rate: 2.0e-3, betas: [0.9, 0.999]}
