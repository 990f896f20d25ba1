"""Array routines that the model-free families share."""
