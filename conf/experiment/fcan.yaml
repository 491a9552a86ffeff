translator: {name: gram}
align: {name: [regions, adabn]}
