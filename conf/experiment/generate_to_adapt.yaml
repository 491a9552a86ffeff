translator: {name: null}
align: {name: [generate]}
