weight: 100.0
