# The papers average the 16 classes that SYNTHIA has. This averages all 19; the report has each one.
sets: {source: synthia, target: cityscapes, test: cityscapes}
