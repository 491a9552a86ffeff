sets: {source: gta5, target: cityscapes, test: cityscapes}
