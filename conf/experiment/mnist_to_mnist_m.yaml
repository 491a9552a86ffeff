# As in the papers, the two training sets show the same digits, though never as pairs.
sets: {source: mnist, target: mnist_m, test: mnist_m}
download: {mnist: MNIST}
