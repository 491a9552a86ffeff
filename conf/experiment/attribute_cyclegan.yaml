translator:
  name: cyclegan
  options: {attributes: true, adversarial: {history: 0}}
align: {name: [dann]}
