weight: 0.01
cycle: 5.0
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
