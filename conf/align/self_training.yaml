weight: 1.0
start: 0.2 # the share of the run in which the network learns the task alone
decay: 0.99 # of the teacher's average
threshold: 0.9 # the teacher's least confidence for a class
balance: 0.5 # how far its classes are drawn towards the source's shares, from 0 to 1
colour: 0.4 # the strong view's colour change, on top of the task's augmentation
noise: 0.05 # and its largest noise
