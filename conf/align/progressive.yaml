weight: 0.03
switch: 0.3 # the share of the run that goes from the source to its translation
critic: {width: 16} # of images, which learns until then how target-like one is
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
