weight: 0.01
width: 16 # of each branch
dilations: [1, 2, 3, 4]
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
