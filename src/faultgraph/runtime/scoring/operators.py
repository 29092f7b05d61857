"""What a model file's ONNX graph may do: arithmetic on its inputs, with no loop, function or file."""

from typing import Any

# Those that the networks are exported with, under any version of PyTorch.
_ALLOWED = """
    Abs Add And Cast CastLike Clip Concat Constant ConstantOfShape CumSum Div Einsum Equal Exp Expand EyeLike
    Flatten Gather Gemm Greater GreaterOrEqual Identity LayerNormalization LeakyRelu Less LessOrEqual MatMul
    Max Min Mod Mul Neg Not Or Pow Range Reciprocal ReduceMax ReduceMean ReduceSum Relu Reshape Shape Sigmoid
    Slice Softmax Split Sqrt Squeeze Sub TopK Transpose Unsqueeze Where
"""
OPERATORS = frozenset(_ALLOWED.split())

# The numbers of fields in onnx.proto. The package onnx knows them by name, but is slow to import.
_GRAPH, _FUNCTIONS = 7, 25  # of a model
_NODES, _INITIALIZERS, _SPARSE_INITIALIZERS = 1, 5, 15  # of a graph
_OPERATOR, _ATTRIBUTES, _DOMAIN = 4, 5, 7  # of a node
_TENSOR, _SPARSE_TENSOR = 5, 22  # of an attribute
_EXTERNAL_DATA = 13  # of a tensor


def check_operators(model: bytes) -> None:
    """Raise ValueError unless the ONNX file holds only what training writes."""
    graphs = _fields([model], _GRAPH)
    nodes = _fields(graphs, _NODES)
    for operator in _fields(nodes, _OPERATOR):
        if operator.decode() not in OPERATORS:
            raise ValueError(f"its network has the operator {operator.decode()}")
    attributes = _fields(nodes, _ATTRIBUTES)
    if (
        any(_fields(nodes, _DOMAIN))
        or _fields([model], _FUNCTIONS)
        or _fields(graphs, _INITIALIZERS, _SPARSE_INITIALIZERS)
        or _fields(attributes, _SPARSE_TENSOR)
        or _fields(_fields(attributes, _TENSOR), _EXTERNAL_DATA)
    ):
        raise ValueError("its network has functions or data of its own")


def _fields(messages: list[bytes], *numbers: int) -> list[Any]:
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    parsed = (UnknownFieldSet(Empty.FromString(message)) for message in messages)
    return [field.data for fields in parsed for field in fields if field.field_number in numbers]
