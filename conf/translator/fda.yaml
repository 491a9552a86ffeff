beta: 0.01 # the highest frequency that is swapped, as a share of the short side
