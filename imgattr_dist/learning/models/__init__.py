"""Selectors and models, as scikit-learn estimators. They expect standardised attributes."""

import lazy_loader

# The names in __init__.pyi are imported on first use, so that scoring with `predictors` needs no scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
