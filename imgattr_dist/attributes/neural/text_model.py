"""The text side of SigLIP and SigLIP 2, in numpy: a few phrases are read in less time than a runtime takes to load."""

import string
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from imgattr_dist.attributes.neural.checkpoints import Checkpoint
from imgattr_dist.attributes.neural.supported import SIGLIP, WEIGHTS_FILE
from imgattr_dist.errors import InputError

Tokens = NDArray[np.float32]

_LAYERS, _HEADS, _LENGTH = 12, 12, 64
_EPSILON = 1e-6


def phrase_features(checkpoint: Checkpoint, phrases: Sequence[str]) -> NDArray[np.float32]:
    numbers = np.array([token_numbers(checkpoint, phrase) for phrase in phrases])
    with safe_open(checkpoint.with_weights / WEIGHTS_FILE, "numpy") as file:
        return _TextModel(file).features(numbers)


def token_numbers(checkpoint: Checkpoint, phrase: str) -> list[int]:
    """Cut or padded to the full length, as every text was in training."""
    assert checkpoint.encoder
    path = checkpoint.folder / checkpoint.encoder.tokenizer_file
    if not path.exists():
        raise InputError(f"model {checkpoint.location} has no {path.name}, which phrases need; copy all of its files")
    pieces = _tokenizer(path)
    # Both models saw only lower case. To SigLIP 2, a phrase with capitals would mean next to nothing.
    phrase = phrase.lower()
    padding = pieces.pad_id()
    if checkpoint.encoder.name == SIGLIP:
        bare = phrase.translate(dict.fromkeys(map(ord, string.punctuation)))
        phrase, padding = " ".join(bare.split()), pieces.eos_id()
    numbers = [*pieces.encode(phrase.encode(errors="replace"))[: _LENGTH - 1], pieces.eos_id()]
    return numbers + [padding] * (_LENGTH - len(numbers))


@cache
def _tokenizer(path: Path) -> Any:
    from sentencepiece import SentencePieceProcessor

    return SentencePieceProcessor(model_file=str(path))


class _TextModel:
    """Each layer's weights are read as they are needed, and then let go."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def features(self, numbers: NDArray[np.integer]) -> Tokens:
        table = self._file.get_slice("text_model.embeddings.token_embedding.weight")
        tokens = np.array([[table[number : number + 1][0] for number in row] for row in numbers.tolist()])
        tokens += self._weights("embeddings.position_embedding.weight")
        for layer in range(_LAYERS):
            name = f"encoder.layers.{layer}"
            tokens += self._attention(self._normed(tokens, f"{name}.layer_norm1"), f"{name}.self_attn")
            hidden = self._linear(self._normed(tokens, f"{name}.layer_norm2"), f"{name}.mlp.fc1")
            tokens += self._linear(_gelu(hidden), f"{name}.mlp.fc2")
        return self._linear(self._normed(tokens[:, -1], "final_layer_norm"), "head")

    def _attention(self, tokens: Tokens, name: str) -> Tokens:
        queries, keys, values = (
            self._linear(tokens, f"{name}.{part}_proj").reshape(len(tokens), _LENGTH, _HEADS, -1).swapaxes(1, 2)
            for part in "qkv"
        )
        scores = queries @ keys.mT / keys.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares @ values / shares.sum(-1, keepdims=True)
        return self._linear(mixed.swapaxes(1, 2).reshape(tokens.shape), f"{name}.out_proj")

    def _linear(self, tokens: Tokens, name: str) -> Tokens:
        rows = tokens.reshape(-1, tokens.shape[-1]) @ self._weights(f"{name}.weight").T
        return rows.reshape(*tokens.shape[:-1], -1) + self._weights(f"{name}.bias")

    def _normed(self, tokens: Tokens, name: str) -> Tokens:
        standard = (tokens - tokens.mean(-1, keepdims=True)) / np.sqrt(tokens.var(-1, keepdims=True) + _EPSILON)
        return standard * self._weights(f"{name}.weight") + self._weights(f"{name}.bias")

    def _weights(self, name: str) -> NDArray[np.float32]:
        return self._file.get_tensor(f"text_model.{name}")


def _gelu(values: Tokens) -> Tokens:
    return values / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * values * (1 + 0.044715 * values * values)))
