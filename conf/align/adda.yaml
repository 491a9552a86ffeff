weight: 0.1
start: 0.3 # the share of the run in which the network learns the task alone
gate: 0.6 # the network answers the critic only while that is more accurate than this
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
