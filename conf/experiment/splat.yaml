translator: {name: cyclegan}
align: {name: [pairs]}
