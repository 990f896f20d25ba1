"""Which photos are broken, with no labels."""
