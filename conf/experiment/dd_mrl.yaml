# Three translators under different constraints, and one critic for them, the source and the target.
translator:
  name: mixture
  options:
    members:
      colour: {name: cyclegan, cycle: 0, content: {identity: 1}}
      reconstruction: {name: cyclegan, content: {identity: 0}}
      both: {name: cyclegan, content: {identity: 1}}
align: {name: [domains]}
