"""The layers of a network, in floats or in integers.

A network is written twice. `Layers` runs it in floats on a few photos, to learn the range of each value that will be
rounded, and `IntegerLayers` then rounds to those ranges.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgattr_dist.attributes.neural.graphs.builder import Graph, Value

Weights = Callable[[str], NDArray[np.float32]]

# Seven bits, since processors without VNNI add pairs of products in 16 bits and would overflow with eight.
_LARGEST_WEIGHT = 64
_TINY = 1e-12
# No output of GELU lies below minus this.
_GELU_DIP = 0.17


class Range(NamedTuple):
    """The least and the greatest value of each channel."""

    low: NDArray[np.float32]
    high: NDArray[np.float32]


class FeatureMap(NamedTuple):
    """(1, channels, rows, columns). In integers, it is bytes that stand for `step * (byte - zero)`."""

    value: Value
    step: float = 1.0
    zero: NDArray[np.uint8] | None = None


class Layers(Graph):
    """Tokens are (1, tokens, channels). `watched` has the values whose ranges are wanted, by the name of a layer."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.weights = weights
        self.watched: dict[str, Value] = {}

    def affine(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        weight = self.weights(f"{name}.weight")
        return weight.reshape(len(weight), -1) if weight.ndim > 2 else weight, self.weights(f"{name}.bias")

    def norm(self, tokens: Value, name: str, epsilon: float) -> Value:
        return self.add("LayerNormalization", tokens, *self.affine(name), epsilon=epsilon)

    def exact_linear(self, tokens: Value, name: str) -> Value:
        weight, bias = self.affine(name)
        return self.add("Add", self.add("MatMul", tokens, weight.T), bias)

    def linear(self, tokens: Value, name: str) -> Value:
        self.watched[name] = tokens
        return self.exact_linear(tokens, name)

    def linear_of_relu(self, tokens: Value, name: str) -> Value:
        return self.exact_linear(self.add("Relu", tokens), name)

    def linear_of_gelu(self, tokens: Value, name: str) -> Value:
        return self.exact_linear(self.add_fused("FastGelu", tokens), name)

    def attention(self, queries: Value, keys: Value, values: Value, name: str, heads: int) -> Value:
        parts = {"q_proj": queries, "k_proj": keys, "v_proj": values}
        projected = [self.linear(tokens, f"{name}.{part}") for part, tokens in parts.items()]
        return self.linear(self.add_fused("MultiHeadAttention", *projected, num_heads=heads), f"{name}.out_proj")

    def feature_map(self, value: Value, name: str) -> FeatureMap:
        self.watched[name] = self.add("Transpose", value, perm=[0, 2, 3, 1])
        return FeatureMap(value)

    def convolution(
        self, source: FeatureMap, name: str, weight: NDArray, bias: NDArray, stride: int, relu: bool
    ) -> FeatureMap:
        value = self.add("Conv", source.value, weight, bias, **_geometry(weight, stride))
        return self.feature_map(self.add("Relu", value) if relu else value, name)

    def relu_of_sum(self, one: FeatureMap, other: FeatureMap, name: str) -> FeatureMap:
        return self.feature_map(self.add("Relu", self.add("Add", one.value, other.value)), name)

    def floats_of(self, source: FeatureMap) -> Value:
        return source.value


class IntegerLayers(Layers):
    """A feature map's ReLU needs no node here: its range starts at 0, and rounding clips to the range."""

    def __init__(self, weights: Weights, ranges: Mapping[str, Range]) -> None:
        super().__init__(weights)
        self._ranges = ranges

    def linear(self, tokens: Value, name: str) -> Value:
        """All tokens share one step, so loud channels first hand part of their size to the weights (SmoothQuant)."""
        (weight, bias), (low, high) = self.affine(name), self._ranges[name]
        peaks, gains = np.maximum(-low, high), np.sqrt(np.square(weight).mean(0))
        scales = np.sqrt(peaks.clip(peaks.max() / 1000 + _TINY) / gains.clip(gains.max() / 1000))
        integers, steps = _rounded(weight * scales)
        return self.add_fused(
            "DynamicQuantizeMatMul", self.add("Mul", tokens, 1 / scales), integers.T, steps, None, bias
        )

    def linear_of_relu(self, tokens: Value, name: str) -> Value:
        """Most of these channels fire too seldom for a few photos to show how loud they are."""
        weight, bias = self.affine(name)
        integers, steps = _rounded(weight)
        return self.add_fused("DynamicQuantizeMatMul", self.add("Relu", tokens), integers.T, steps, None, bias)

    def linear_of_gelu(self, tokens: Value, name: str) -> Value:
        """A few tokens are here far larger than the rest, which one shared step would round away."""
        weight, bias = self.affine(name)
        integers, steps = _rounded(weight)
        tokens = self.add_fused("FastGelu", tokens)
        peaks = self.add("Max", self.add("ReduceMax", tokens, [-1]), _GELU_DIP)
        product = self.add_fused("DynamicQuantizeMatMul", self.add("Div", tokens, peaks), integers.T, steps)
        return self.add("Add", self.add("Mul", product, peaks), bias)

    def feature_map(self, value: Value, name: str) -> FeatureMap:
        grid = self._grid(name)
        return FeatureMap(self.add("QuantizeLinear", value, *grid), *grid)

    def convolution(
        self, source: FeatureMap, name: str, weight: NDArray, bias: NDArray, stride: int, relu: bool
    ) -> FeatureMap:
        # A channel with next to no weights needs a coarser step, or its bias would not fit in 32 bits.
        (integers, steps), grid = _rounded(weight, np.abs(bias) / source.step / 2**30 + _TINY), self._grid(name)
        offsets = (bias / (source.step * steps)).round().astype(np.int32)
        inputs = (*source, integers, steps, np.zeros(len(steps), np.int8), *grid, offsets)
        return FeatureMap(self.add("QLinearConv", *inputs, **_geometry(weight, stride)), *grid)

    def relu_of_sum(self, one: FeatureMap, other: FeatureMap, name: str) -> FeatureMap:
        grid = self._grid(name)
        return FeatureMap(self.add_fused("QLinearAdd", *one, *other, *grid), *grid)

    def floats_of(self, source: FeatureMap) -> Value:
        return self.add("DequantizeLinear", *source)

    def _grid(self, name: str) -> tuple[float, NDArray[np.uint8]]:
        low, high = min(0, float(self._ranges[name].low.min())), float(self._ranges[name].high.max())
        step = (high - low) / 255
        return step, np.array(round(-low / step), np.uint8)


def _rounded(
    weight: NDArray[np.float32], least_step: ArrayLike = _TINY
) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Integers, and the step of each output channel."""
    steps = np.maximum(np.abs(weight).reshape(len(weight), -1).max(1) / _LARGEST_WEIGHT, least_step)
    return (weight.T / steps).T.round().astype(np.int8), steps


def _geometry(weight: NDArray, stride: int) -> dict[str, Any]:
    return {"strides": [stride] * 2, "pads": [weight.shape[-1] // 2] * 4}
