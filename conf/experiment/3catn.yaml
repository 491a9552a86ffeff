translator: {name: null}
align: {name: [cdan, feature_cycle]}
