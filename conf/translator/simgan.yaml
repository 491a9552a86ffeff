architecture: light # or paper: the published critic
width: null # 32, and 64 with a large budget
blocks: 2
residual: null # start from the input and learn the change; null: except for small images
regularisation: 0.2
features: identity # what the regulariser compares: identity, mean (of the channels) or derivatives
refiner_steps: 1 # for each step of the critic
pretrain_refiner: 0.02 # shares of the run
pretrain_critic: 0.02
critic: {downs: 2} # each logit sees 18 x 18 pixels
adversarial: {history: 512}
optimizer: {rate: 5.0e-4, betas: [0.5, 0.99]}
when:
  # Small images with a class or no label, and 500 target images or more: on fewer, this critic stalls the refiner.
  many_symbols:
    critic: {kind: plain, variety: true}
    adversarial: {loss: least_squares}
