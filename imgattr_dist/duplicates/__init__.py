"""Finding images that are alike without comparing all with all. The audit and `train` share it."""
