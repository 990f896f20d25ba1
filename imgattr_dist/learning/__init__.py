"""Labels, folds, models, evaluation and findings."""
