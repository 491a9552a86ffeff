optimizer: {kind: adamw, rate: 3.0e-3, betas: [0.9, 0.999], weight_decay: 0.02, schedule: cosine}
backbone_rate: 0.15
# Mirroring is off because the data cannot show that it keeps the class.
augment: {rotate: 10, zoom: 0.25, stretch: 0.12, shear: 0.1, shift: 0.05, colour: 0.3}
smoothing: 0.05 # of the labels
when:
  small: {optimizer: {kind: muon, rate: 5.0e-3, weight_decay: 0.1}, augment: {colour: 0.15}}
