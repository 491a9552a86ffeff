translator: {name: cyclegan}
align:
  name: [attention, self_training]
  options: {self_training: {soft: true, litter: 0}}
