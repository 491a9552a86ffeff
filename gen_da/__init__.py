"""Pixel-level domain adaptation: restyle labelled images, train on them, and see whether it helped."""
