translator: {name: graspgan}
align:
  name: [dann, adabn]
  options: {adabn: {apart: true}}
