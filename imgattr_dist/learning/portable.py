"""Fitted things as plain data: JSON and arrays, with no pickle and no library's private state."""

import io
from dataclasses import fields
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

# The modules of these predictors import scikit-learn, which only a run that has one of them need wait for.
_BESIDE_ESTIMATORS = {"vote": "distributions", "formula": "formulas", "interest": "interest", "mixture": "sparse"}


class Portable:
    """A frozen dataclass of numbers, text, arrays, lists and other portables.

    Its `tag` and field names are part of the run-folder format: renaming one needs a migration.
    """

    tag: ClassVar[str]
    by_tag: ClassVar[dict[str, type["Portable"]]] = {}

    def __init_subclass__(cls, tag: str | None = None) -> None:
        if tag:
            cls.tag = tag
            Portable.by_tag[tag] = cls


def _class_of(tag: str) -> type[Portable]:
    if tag in _BESIDE_ESTIMATORS:
        import_module(f"{__package__}.models.{_BESIDE_ESTIMATORS[tag]}")
    return Portable.by_tag[tag]


def pack(thing: Portable) -> tuple[dict[str, Any], bytes]:
    """A description fit for JSON, and the .npz file that holds its arrays."""
    arrays: dict[str, Any] = {}

    def described(value: Any) -> Any:
        if isinstance(value, Portable):
            return {"tag": value.tag} | {f.name: described(getattr(value, f.name)) for f in fields(value)}  # type: ignore[arg-type]
        if isinstance(value, np.ndarray):
            name = f"a{len(arrays)}"
            arrays[name] = value
            return {"array": name}
        if isinstance(value, list):
            return [described(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    description = described(thing)
    file = io.BytesIO()
    np.savez_compressed(file, allow_pickle=False, **arrays)
    return description, file.getvalue()


def unpack(description: dict[str, Any], npz: bytes) -> Any:
    """The thing that `pack` was given, from what it gave."""
    arrays = np.load(io.BytesIO(npz), allow_pickle=False)

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return [built(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "tag" not in value:
            return arrays[value["array"]]
        return _class_of(value["tag"])(**{name: built(item) for name, item in value.items() if name != "tag"})

    return built(description)
