optimizer: {kind: adamw, rate: 3.0e-3, betas: [0.9, 0.999], weight_decay: 0.02, schedule: cosine}
backbone_rate: 0.15
# Mirroring is off because the data cannot show that it keeps the class.
augment: {rotate: 12, zoom: 0.25, stretch: 0.15, shear: 0.15, shift: 0.08, colour: 0.4}
