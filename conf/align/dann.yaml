weight: 0.03
