weight: 0.2
