defaults: [regression, _self_]

augment: {rotate: 8, zoom: 0.1, shift: 0.05, mirror: true, colour: 0.2}
