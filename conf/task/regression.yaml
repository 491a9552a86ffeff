optimizer: {kind: adamw, rate: 2.0e-3, betas: [0.9, 0.999], weight_decay: 0.02, schedule: cosine}
# No augmentation: a number could measure position, size or brightness.
augment: {}
when:
  small: {optimizer: {kind: muon, rate: 4.0e-3}}
