generator: {blocks: 2}
nce: 0.5
nce_identity: true # target images pass through the generator too, under the same loss
flip_equivariance: false
patches: 64
head_width: 64
