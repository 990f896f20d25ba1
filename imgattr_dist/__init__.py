"""Learn which visible attributes of images go with a higher score, and score new images."""

from importlib import import_module
from typing import Any

from imgattr_dist.errors import InputError, JobError
from imgattr_dist.version import __version__

# Imported on first use, so that the command line starts at once.
_WORKFLOW_OF = {
    "extract": "extract",
    "measure": "extract",
    "read_table": "table",
    "export": "table",
    "train": "train",
    "study": "study",
    "load_model": "score",
    "score": "score",
    "explain": "score",
    "similar": "similar",
    "fit_recommender": "recommend",
    "recommend": "recommend",
}

__all__ = ["InputError", "JobError", "__version__", *_WORKFLOW_OF]


def __getattr__(name: str) -> Any:
    if name not in _WORKFLOW_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.workflows.{_WORKFLOW_OF[name]}"), name)
