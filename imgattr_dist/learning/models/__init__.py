"""Selectors and models, as scikit-learn estimators. They expect standardised attributes."""
