"""Typed records that are written as JSON."""

from typing import Any

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer
from pydantic_core import to_json


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class FlatRecord(Record):
    """Written with the entries of its `metrics` as its own, and those of its `deviations` ending in `_sd`."""

    @model_serializer(mode="wrap")
    def _flattened(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        flat: dict[str, Any] = {}
        for name, value in dump(self).items():
            if name == "metrics":
                flat |= value
            elif name == "deviations":
                flat |= {f"{key}_sd": item for key, item in value.items()}
            else:
                flat[name] = value
        return flat


def json_bytes(content: Any) -> bytes:
    """Strict JSON, in which NaN becomes null."""
    return to_json(content, indent=1, inf_nan_mode="null")
