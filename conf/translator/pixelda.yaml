architecture: light # or paper: the dense noise layer and the published critic
width: null # 32, and 64 with a large budget
blocks: 2
residual: true # start from the input and learn the change
critic: {variety: true}
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
content:
  semantic: 0.1 # the task loss; left out when the source has no labels
  judge: both
  masked_pmse: 5.0 # left out when the source has no foreground masks
