"""The supported models as 8-bit ONNX graphs, written straight from their weights."""
