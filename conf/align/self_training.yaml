weight: 1.0
start: 0.3 # the share of the run in which the network learns the task alone
alone: 150 # and the fewest steps, up to half the run: an unready teacher teaches its mistakes
share: 1.0 # target images for each source image
decay: 0.99 # of the teacher's average
threshold: 0.7 # the teacher's least confidence for a class
caution: 0 # steps, up to a fifth of the run, in which it comes down from 0.92: an early mistake is taught for good
soft: false # a classifier learns the teacher's probabilities, and not its class
balance: 0.5 # how far its classes are drawn towards the source's shares, from 0 to 1
temperature: 0.6 # for masks, whose labels are soft: below 1 sharpens them
lift: 0.6 # the power of the task's class weights on them: at 0 rare classes fade, and at 1 they swell
class_mix: true
# The strong view, on top of the task's augmentation:
colour: 0.3
noise: 0.05
clutter: 0.2 # the most that another image shows through
cutout: 0.3 # the side of a blanked square, as a share of the image's
patches: 0 # the largest share of 16-pixel patches that are blanked
closer: 0 # for masks: how much the network's view may be enlarged, so that the teacher has seen more around it
litter: 0 # the most that a target image shows through a labelled one, which counts as 1
when:
  small: {start: 0.1, alone: 300, caution: 400, clutter: 0.4}
  busy_target: {litter: 2.5}
  masks: {share: 0.5, noise: 0, clutter: 0, cutout: 0, patches: 0.7, closer: 0.6}
  binary_masks: {start: 0.5, weight: 0.5, temperature: 1, lift: 0.4, class_mix: false, patches: 0, closer: 0}
  boxes: {start: 0.4, share: 0.5, weight: 0.5, noise: 0.03, clutter: 0, cutout: 0}
  # A number may hang on one small part, such as the iris, or on brightness itself.
  numbers: {start: 0.5, weight: 0.3, colour: 0, clutter: 0, cutout: 0}
