translator: {name: cyclegan}
align: {name: [progressive]}
