# The released digit recipe, which ran for fit.steps=10000.
translator:
  name: cogan
  options:
    architecture: paper
    latent: 100
    classifier: 10
    pair_features: 0.01
    search: 100
    adversarial: {loss: logistic, augment: []}
    content: {correlation: 0}
    optimizer: {betas: [0.5, 0.999], rate: 2.0e-4, weight_decay: 5.0e-4, schedule: constant}
fit: {batch: 64}
