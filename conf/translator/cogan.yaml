architecture: light # or paper: the published networks, on 28 x 28 pixels
width: null # 32, and more with a larger budget
latent: 32
classifier: 1.0 # the critic's task head; left out when the source has no labels
pair_features: 0.01
search: 0 # steps of latent search after the encoder, for each translated image
adversarial: {}
