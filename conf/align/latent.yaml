weight: 0.3
reconstruction: 0.5
translation: 0.005
cycle: 0.1
translated_task: 0.3
stride: 4 # the coarsest of the backbone's maps that may be the latent space
width: 16 # of the decoders
critic: {width: 16}
optimizer: {rate: 1.0e-3, betas: [0.5, 0.99]}
