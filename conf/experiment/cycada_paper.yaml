# The released digit recipe. Its feature stage is the `adapted` arm.
defaults: [cyclegan_paper, _self_]

translator:
  name: cycada
  options:
    generator: {dropout: 0.5}
    cycle: 1
    target_semantic: 1
    content: {identity: 0, semantic: 1, judge: source}
align: {name: [adda]}
fit: {batch: 100, size: 32, resolution: null, mirror: false}
