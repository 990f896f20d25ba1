"""Labels, folds, models, drivers and their evaluation."""
