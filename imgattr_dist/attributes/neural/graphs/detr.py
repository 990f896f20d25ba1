"""DETR (Carion et al., 2020) on a ResNet-50."""

import numpy as np

from imgattr_dist.attributes.neural.graphs.builder import Value
from imgattr_dist.attributes.neural.graphs.layers import FeatureMap, Layers

_BACKBONE = "model.backbone.conv_encoder.model"
_BLOCKS = (3, 4, 6, 3)
_LAYERS, _HEADS, _WIDTH = 6, 8, 256
_EPSILON = 1e-5
_MEAN, _DEVIATION = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])


def network(layers: Layers) -> list[Value]:
    """From `pixels`, which are (1, rows, columns, 3) bytes, to each query's score, class, and box by its corners."""
    cells = layers.add("Transpose", _backbone(layers), perm=[0, 2, 3, 1])
    places = _places(layers, cells)
    tokens = layers.linear(layers.add("Reshape", cells, [1, -1, 8 * _WIDTH]), "model.input_projection")
    for number in range(_LAYERS):
        name = f"model.encoder.layers.{number}"
        tokens = _feed_forward(layers, _attend_to_self(layers, tokens, places, name), name)

    learnt = layers.weights("model.query_position_embeddings.weight")[None]
    queries, found = layers.add("Identity", learnt), layers.add("Identity", np.zeros_like(learnt))
    keys = layers.add("Add", tokens, places)
    for number in range(_LAYERS):
        name = f"model.decoder.layers.{number}"
        found = _attend_to_self(layers, found, queries, name)
        seen = layers.attention(layers.add("Add", found, queries), keys, tokens, f"{name}.encoder_attn", _HEADS)
        found = _feed_forward(layers, _merged(layers, found, seen, f"{name}.encoder_attn_layer_norm"), name)
    return _objects(layers, layers.norm(found, "model.decoder.layernorm", _EPSILON))


def _backbone(layers: Layers) -> Value:
    levels = layers.add("CastLike", layers.add("Transpose", "pixels", perm=[0, 3, 1, 2]), 0.0)
    levels = layers.add("BatchNormalization", levels, np.ones(3), np.zeros(3), _MEAN, _DEVIATION**2)
    features = _convolved(layers, layers.feature_map(levels, "pixels"), f"{_BACKBONE}.conv1", f"{_BACKBONE}.bn1", 2)
    pooled = layers.add("MaxPool", features.value, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    features = features._replace(value=pooled)
    for stage, blocks in enumerate(_BLOCKS, 1):
        for block in range(blocks):
            name, stride = f"{_BACKBONE}.layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            branch = _convolved(layers, features, f"{name}.conv1", f"{name}.bn1")
            branch = _convolved(layers, branch, f"{name}.conv2", f"{name}.bn2", stride)
            branch = _convolved(layers, branch, f"{name}.conv3", f"{name}.bn3", relu=False)
            if block == 0:
                features = _convolved(layers, features, f"{name}.downsample.0", f"{name}.downsample.1", stride, False)
            features = layers.relu_of_sum(branch, features, name)
    return layers.floats_of(features)


def _convolved(
    layers: Layers, source: FeatureMap, name: str, norm: str, stride: int = 1, relu: bool = True
) -> FeatureMap:
    """With the batch normalisation that follows folded into the weights."""
    gain, shift = layers.affine(norm)
    gain = gain / np.sqrt(layers.weights(f"{norm}.running_var") + _EPSILON)
    weight = layers.weights(f"{name}.weight") * gain[:, None, None, None]
    return layers.convolution(source, name, weight, shift - gain * layers.weights(f"{norm}.running_mean"), stride, relu)


def _places(layers: Layers, cells: Value) -> Value:
    """For each cell, sines and cosines of how far down it lies, and then of how far across."""
    ones = layers.add("ConstantOfShape", layers.add("Shape", cells, end=3))
    ones = layers.add("Unsqueeze", layers.add("Add", ones, 1.0), [3])
    waves = np.arange(_WIDTH // 2)
    frequencies, phases = 2 * np.pi / 10_000 ** (waves // 2 * 4 / _WIDTH), waves % 2 * np.pi / 2
    halves = []
    for axis in (1, 2):
        shares = layers.add("Div", layers.add("CumSum", ones, axis), layers.add("ReduceSum", ones, [axis]))
        halves.append(layers.add("Sin", layers.add("Add", layers.add("Mul", shares, frequencies), phases)))
    return layers.add("Reshape", layers.add("Concat", *halves, axis=3), [1, -1, _WIDTH])


def _attend_to_self(layers: Layers, tokens: Value, places: Value, name: str) -> Value:
    placed = layers.add("Add", tokens, places)
    seen = layers.attention(placed, placed, tokens, f"{name}.self_attn", _HEADS)
    return _merged(layers, tokens, seen, f"{name}.self_attn_layer_norm")


def _feed_forward(layers: Layers, tokens: Value, name: str) -> Value:
    change = layers.linear_of_relu(layers.linear(tokens, f"{name}.fc1"), f"{name}.fc2")
    return _merged(layers, tokens, change, f"{name}.final_layer_norm")


def _merged(layers: Layers, tokens: Value, change: Value, norm: str) -> Value:
    return layers.norm(layers.add("Add", tokens, change), norm, _EPSILON)


def _objects(layers: Layers, found: Value) -> list[Value]:
    chances = layers.add("Softmax", layers.exact_linear(found, "class_labels_classifier"))
    chances = layers.add("Slice", chances, [0], [-1], [2])  # The last class is "no object".
    classes = layers.add("CastLike", layers.add("ArgMax", chances, axis=2, keepdims=0), 0.0)
    for number in range(2):
        found = layers.add("Relu", layers.exact_linear(found, f"bbox_predictor.layers.{number}"))
    centre_and_size = layers.add("Sigmoid", layers.exact_linear(found, "bbox_predictor.layers.2"))
    corners = layers.add("MatMul", centre_and_size, np.kron([[1, 1], [-0.5, 0.5]], np.eye(2)))
    return [layers.add("ReduceMax", chances, [2], keepdims=0), classes, corners]
