width: null # 32, and 64 with a large budget
negatives: null # the share of images that it inverts; null: measured, where the source has a clear polarity
exemplar: 0 # how far the tones follow a random target image's, from 0 to 1
spread: 0.2 # how far the styles lie apart at the start
texture: 0.02 # the texture's size at the start
patches: 0 # fields that are cut at zero, which gives the texture sharp edges
toning: 0.5 # the most that toning can change a pixel
correction: 0.3 # and the most that the smooth correction can
looks: 10.0 # the weight of the distance between a batch's colours, contrasts and grain and the target's
casts: 15.0 # and of their colour casts alone: by `looks`, stray casts make up for any other variety that is lacking
memory: 60 # earlier images that count in those distances, since a batch of scenes is only a few
correlation: 2.0 # as content.correlation, but against the image in its new polarity and tones
likeness: 0 # the least correlation between an image's edges and its translation's
appetite: 0.6 # the time that a run gives it, for each unit that a plain arm gets
critic: {variety: true}
optimizer: {rate: 1.5e-3, betas: [0.5, 0.99]}
content: {correlation: 0, semantic: 0.05, judge_every: 4}
when:
  # A whole image's colours may be its label, but a scene's are not. With the curves, less is left to learn.
  crops: {exemplar: 0.95, casts: 0, appetite: 0.3}
  symbols: {casts: 0, memory: 0}
  drawings:
    spread: 0.7
    texture: 0.15
    patches: 2
    toning: 0.25
    correction: 0
    correlation: 0
    likeness: 0.45
    critic: {kind: plain}
    adversarial: {r1: 0.1}
    content: {semantic: 0} # nothing that it can do to a drawing depends on the class
  # A texture could only wipe out strokes here. Where the amount of ink differs, a critic and `looks` ask for grey ink or ground.
  drawn_target:
    spread: 0.2
    texture: 0
    patches: 0
    toning: 0.1
    likeness: 0.9
    looks: 0
    levels: 20
    critic: {kind: spectral}
    adversarial: {weight: 0.05, r1: 0}
