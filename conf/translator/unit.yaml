generator: {blocks: 1, residual: false} # blocks are private, on each side of the shared ones
shared_blocks: 1 # in the encoder, and again in the decoder
reconstruction: 2.0
cycle: 2.0
kl: 0.01
classifier: 10.0 # under joint=true, when the task network is the critic
pair_features: 1.0e-4
