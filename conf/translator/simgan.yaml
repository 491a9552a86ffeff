architecture: light # or paper: the published critic
width: null # 32, and 64 with a large budget
blocks: 2
residual: true # start from the input and learn the change
regularisation: 0.5
features: identity # what the regulariser compares: identity, mean (of the channels) or derivatives
refiner_steps: 1 # for each step of the critic
pretrain_refiner: 0.02 # shares of the run
pretrain_critic: 0.02
critic: {downs: 2} # each logit sees 18 x 18 pixels
adversarial: {history: 512}
