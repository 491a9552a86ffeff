translator: {name: null}
align: {name: [latent, dann]}
