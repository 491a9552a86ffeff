"""The one training loop, with its batches, hardware and checkpoints."""
