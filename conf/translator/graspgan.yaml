generator: {blocks: 1, skips: true}
mask: 1.0 # left out when the source has no masks or boxes
critic: {scales: 3}
adversarial: {loss: least_squares}
content: {pmse: 1.0, semantic: 0.05, judge_every: 4}
