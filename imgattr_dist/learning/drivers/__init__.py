"""Finding the few attributes that each add something, with the others held equal."""
