"""Folds, the one evaluation loop, and metrics. It knows no model."""
