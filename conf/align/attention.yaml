weight: 0.3
