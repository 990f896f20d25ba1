"""Writing an ONNX graph node by node."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

# The name of a tensor in the graph.
Value = str

_OWN_OPERATORS = "com.microsoft"
_OPSET, _FILE_VERSION = 18, 8


class Graph:
    """Its one input, `pixels`, is (images, rows, columns, 3)."""

    def __init__(self, pixel_type: int = TensorProto.UINT8) -> None:
        pixels = helper.make_tensor_value_info("pixels", pixel_type, [None, None, None, 3])
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_OWN_OPERATORS, 1)]
        empty = helper.make_graph([], "imgattr", [pixels], [])
        self._model = helper.make_model(empty, ir_version=_FILE_VERSION, opset_imports=opsets)
        self._graph = self._model.graph

    def add(self, operator: str, *inputs: Value | ArrayLike | None, **attributes: Any) -> Value:
        """A standard operator. An input that is no `Value` becomes a constant, and None leaves one out."""
        output = f"{operator}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, list(map(self._named, inputs)), [output], **attributes))
        return output

    def add_fused(self, operator: str, *inputs: Value | ArrayLike | None, **attributes: Any) -> Value:
        """One of ONNX Runtime's own operators."""
        return self.add(operator, *inputs, domain=_OWN_OPERATORS, **attributes)

    def finish(self, outputs: Sequence[Value]) -> bytes:
        """The model's file. The outputs must be floats."""
        self._graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs)
        return self._model.SerializeToString()

    def _named(self, given: Value | ArrayLike | None) -> Value:
        if given is None or isinstance(given, str):
            return given or ""
        array, name = np.asarray(given), f"constant_{len(self._graph.initializer)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name
