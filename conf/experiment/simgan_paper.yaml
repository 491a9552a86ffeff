# The paper gives neither the regulariser's weight nor the buffer's size: these are a re-implementation's.
translator:
  name: simgan
  options:
    architecture: paper
    width: 64
    blocks: 4
    residual: false
    regularisation: 7.5 # 0.5 on sums, times about 15 pixels for each logit
    refiner_steps: 2
    pretrain_refiner: 0.1
    pretrain_critic: 0.02
    adversarial: {loss: logistic, history: 25600, augment: []}
    content: {correlation: 0}
    optimizer: {betas: [0.5, 0.999], rate: 1.0e-3, schedule: constant}
fit: {batch: 512, size: 35}
