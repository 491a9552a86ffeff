generator: {blocks: 2}
cycle: 3.0
adversarial: {history: 50}
content: {identity: 0.2}
