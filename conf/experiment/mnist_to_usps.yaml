sets: {source: mnist, target: usps, test: usps} # below data=
download: {mnist: MNIST, usps: USPS} # from torchvision, for a folder that is missing
