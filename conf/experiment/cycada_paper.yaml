# The pixel stage of the released digit recipe.
defaults: [cyclegan_paper, _self_]

translator:
  name: cycada
  options:
    generator: {dropout: 0.5}
    cycle: 1
    target_semantic: 1
    content: {identity: 0, semantic: 1, judge: source}
fit: {batch: 100, size: 32, resolution: null, mirror: false}
