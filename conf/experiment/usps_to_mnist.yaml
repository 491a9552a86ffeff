defaults: [mnist_to_usps, _self_]

sets: {source: usps, target: mnist, test: mnist}
