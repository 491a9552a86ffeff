width: null # of the decoder and the head: 64, and 128 with a large budget
depth: 1 # layers in each branch of the head
stride: 16 # the backbone is cut off here; 32 sees further and takes half as long again
rare: 0.5 # the share of crops that are placed on an object, of a class drawn by rarity
sure: 0.6 # the least score of a box that is drawn, or taught by self-training
unsure: 0.12 # below `sure` and down to this, its place is taught neither as object nor as ground
optimizer: {kind: muon, rate: 4.0e-3, betas: [0.9, 0.999], weight_decay: 0.02, schedule: cosine}
backbone_rate: 0.15
# Mirroring is off because the data cannot show that it keeps the class.
augment: {zoom: 0.3, shift: 0.05, colour: 0.2}
