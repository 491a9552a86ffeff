command: run
source: data
target: target
test: target
out: run
budget: null
seed: 0
arms:
- translated
fallback: true
fid:
  enabled: false
  extractor: inception-v3
  weights: null
  images: null
survival: true
lpips: false
translator:
  name: structgan
  optimizer:
    kind: adam
    rate: 0.0015
    betas:
    - 0.5
    - 0.99
    weight_decay: 0.0
    clip: 0.0
    schedule: linear
    factor: 0.5
    interval: 100000
  content:
    masked_pmse: 0.0
    pmse: 0.0
    correlation: 0.0
    semantic: 0.05
    lpips: 0.0
    mind: 0.0
    identity: 0.0
    judge: both
    judge_every: 4
    private_stem: false
    lpips_backbone: vgg16.tv_in1k
  adversarial:
    weight: 1.0
    loss: logistic
    r1: 0.0
    history: 0
    augment: null
  critic:
    kind: spectral
    width: null
    downs: 3
    scales: 1
    variety: true
  width: 4
  exemplar: 0.0
  spread: 0.2
  texture: 0.02
  patches: 0
  toning: 0.5
  correction: 0.3
  negatives: null
  looks: 10.0
  correlation: 2.0
  likeness: 0.0
fit:
  steps: 3
  batch: 4
  size:
  - 18
  - 22
  resolution: null
  mirror: false
  keep: best
  effort: 1
  joint: false
  judge:
    backbone: small
    pretrained: true
    weights: null
    backbone_rate: 0.15
    optimizer:
      kind: muon
      rate: 0.005
      betas:
      - 0.9
      - 0.999
      weight_decay: 0.1
      clip: 0.0
      schedule: cosine
      factor: 0.5
      interval: 100000
    augment:
      rotate: 10.0
      zoom: 0.25
      stretch: 0.12
      shear: 0.1
      shift: 0.05
      mirror: false
      colour: 0.15
    smoothing: 0.05
task:
  name: classification
  backbone: small
  pretrained: true
  weights: null
  backbone_rate: 0.15
  optimizer:
    kind: muon
    rate: 0.005
    betas:
    - 0.9
    - 0.999
    weight_decay: 0.1
    clip: 0.0
    schedule: cosine
    factor: 0.5
    interval: 100000
  augment:
    rotate: 10.0
    zoom: 0.25
    stretch: 0.12
    shear: 0.1
    shift: 0.05
    mirror: false
    colour: 0.15
  smoothing: 0.05
align:
  self_training:
    weight: 1.0
    start: 0.1
    share: 1.0
    decay: 0.99
    threshold: 0.7
    balance: 0.5
    temperature: 0.6
    lift: 0.4
    class_mix: true
    colour: 0.3
    noise: 0.05
    clutter: 0.4
    cutout: 0.3
train:
  steps: 3
  batch: 4
  size:
  - 18
  - 22
  resolution: null
  effort: 1
