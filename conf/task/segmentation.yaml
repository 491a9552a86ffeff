width: null # of the decoder: 64, and 128 with a large budget
rare: 0.5 # the share of crops that are drawn to show a rare class
balance: 0.5 # a class's pixels weigh its share of the batch to the power of minus this
stride: 16 # the backbone is cut off here; 32 sees further and takes half as long again
optimizer: {kind: muon, rate: 4.0e-3, betas: [0.9, 0.999], weight_decay: 0.02, schedule: cosine}
backbone_rate: 0.15
augment: {zoom: 0.4, mirror: true, colour: 0.2}
