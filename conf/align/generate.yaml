weight: 0.1
target: 0.3 # the adversarial loss on what is drawn from the target, beside the class loss on the source's
withheld: 0.5 # the share of source images that are drawn without their label
noise: 16
width: 16
doublings: 2 # from 4 x 4 pixels
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
