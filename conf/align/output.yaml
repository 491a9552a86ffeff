weight: 0.01
critic: {width: 16}
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
