self_labelling: 0.1
start: 0.5 # of self-labelling, as a share of the run
