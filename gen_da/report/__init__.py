"""What the user reads: the terminal, JSON and TensorBoard."""
