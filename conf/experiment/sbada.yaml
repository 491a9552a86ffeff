# The class, and not the pixels, must survive the round trip.
translator:
  name: cyclegan
  options:
    noise: 5
    cycle: 0
    content: {identity: 0, semantic: 0.3, class_cycle: 0.3}
align: {name: [blend]}
