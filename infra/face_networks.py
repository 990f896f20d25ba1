"""Writes the face detector's three ONNX files from the weights in facenet-pytorch: `python -m infra.face_networks`."""

from facenet_pytorch.models.mtcnn import ONet, PNet, RNet
from onnx import TensorProto
from torch import nn

from imgattr_dist.attributes.neural.faces import NETWORKS
from imgattr_dist.attributes.neural.graphs.builder import Graph


def applied(graph, value, layer):
    weights = [parameter.detach().numpy() for parameter in layer.parameters()]
    if isinstance(layer, nn.Conv2d):
        return graph.add("Conv", value, *weights)
    if isinstance(layer, nn.Linear):
        return graph.add("Gemm", value, *weights, transB=1)
    return graph.add("MaxPool", value, kernel_shape=[layer.kernel_size] * 2, strides=[layer.stride] * 2, ceil_mode=1)


def file_of(network):
    """Its outputs are the chances of no face and of a face, the shifts of the box, and perhaps the landmarks."""
    graph, heads, is_flat = Graph(TensorProto.FLOAT), [], False
    value = graph.add("Mul", graph.add("Sub", graph.add("Transpose", "pixels", perm=[0, 3, 1, 2]), 127.5), 1 / 128)
    for name, layer in network.named_children():
        if isinstance(layer, nn.Softmax):
            heads[0] = graph.add("Softmax", heads[0], axis=1)
        elif "_" in name:
            heads.append(applied(graph, value, layer))
        elif isinstance(layer, nn.PReLU):
            # ONNX Runtime's own PRelu takes as long as the convolutions.
            slopes = layer.weight.detach().numpy().reshape((-1,) if is_flat else (1, -1, 1, 1))
            rest = graph.add("Mul", graph.add("Relu", value), 1 - slopes)
            value = graph.add("Add", graph.add("Mul", value, slopes), rest)
        else:
            if isinstance(layer, nn.Linear):
                value, is_flat = graph.add("Flatten", graph.add("Transpose", value, perm=[0, 3, 2, 1])), True
            value = applied(graph, value, layer)
    return graph.finish(heads)


if __name__ == "__main__":
    for stage, network in {"propose": PNet(), "refine": RNet(), "output": ONet()}.items():
        (NETWORKS / f"{stage}.onnx").write_bytes(file_of(network))
