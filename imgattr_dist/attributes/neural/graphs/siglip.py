"""The image side of SigLIP and SigLIP 2 (Zhai et al., 2023; Tschannen et al., 2025), in their base size."""

import numpy as np

from imgattr_dist.attributes.neural.graphs.builder import Value
from imgattr_dist.attributes.neural.graphs.layers import Layers

_LAYERS, _HEADS, _WIDTH, _PATCH = 12, 12, 768, 16
_EPSILON = 1e-6


def network(layers: Layers) -> list[Value]:
    """From `pixels`, which are (1, 224, 224, 3) bytes, to an embedding that is not yet of unit length."""
    tokens = _patches(layers, "vision_model.embeddings")
    for number in range(_LAYERS):
        name = f"vision_model.encoder.layers.{number}"
        normed = layers.norm(tokens, f"{name}.layer_norm1", _EPSILON)
        tokens = layers.add("Add", tokens, layers.attention(normed, normed, normed, f"{name}.self_attn", _HEADS))
        hidden = layers.linear(layers.norm(tokens, f"{name}.layer_norm2", _EPSILON), f"{name}.mlp.fc1")
        tokens = layers.add("Add", tokens, layers.linear_of_gelu(hidden, f"{name}.mlp.fc2"))

    name = "vision_model.head"
    pooled = _pooled(layers, layers.norm(tokens, "vision_model.post_layernorm", _EPSILON), name)
    hidden = layers.exact_linear(layers.norm(pooled, f"{name}.layernorm", _EPSILON), f"{name}.mlp.fc1")
    return [layers.add("Add", pooled, layers.exact_linear(layers.add_fused("FastGelu", hidden), f"{name}.mlp.fc2"))]


def _patches(layers: Layers, name: str) -> Value:
    levels = layers.add("CastLike", layers.add("Transpose", "pixels", perm=[0, 3, 1, 2]), 0.0)
    levels = layers.add("Sub", layers.add("Div", levels, 127.5), 1.0)
    weight, bias = (layers.weights(f"{name}.patch_embedding.{part}") for part in ("weight", "bias"))
    patches = layers.add("Conv", levels, weight, bias, strides=[_PATCH, _PATCH])
    tokens = layers.add("Transpose", layers.add("Reshape", patches, [1, _WIDTH, -1]), perm=[0, 2, 1])
    return layers.add("Add", tokens, layers.weights(f"{name}.position_embedding.weight"))


def _pooled(layers: Layers, tokens: Value, name: str) -> Value:
    """Attention by one learnt query. As that is fixed, no token needs a key or a value of its own."""
    weights = layers.weights(f"{name}.attention.in_proj_weight").reshape(3, _HEADS, -1, _WIDTH)
    biases = layers.weights(f"{name}.attention.in_proj_bias").reshape(3, _HEADS, -1)
    queries = weights[0] @ layers.weights(f"{name}.probe").ravel() + biases[0]
    directions = np.einsum("hd,hdc->hc", queries, weights[1]) / np.sqrt(queries.shape[1])
    scores = layers.add("MatMul", directions, layers.add("Transpose", tokens, perm=[0, 2, 1]))
    means = layers.add("MatMul", layers.add("Softmax", scores), tokens)
    values = layers.add("MatMul", layers.add("Unsqueeze", means, [2]), weights[2].transpose(0, 2, 1))
    joined = layers.add("Add", layers.add("Reshape", values, [1, _WIDTH]), biases[2].ravel())
    return layers.exact_linear(joined, f"{name}.attention.out_proj")
