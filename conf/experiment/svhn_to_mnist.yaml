sets: {source: svhn, target: mnist, test: mnist}
download: {mnist: MNIST, svhn: SVHN}
