"""Running models on a machine's GPUs. One process holds a copy of them on each card, and the workers feed it."""
