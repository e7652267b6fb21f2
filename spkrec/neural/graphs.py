"""Checking and mending the graph of an ONNX model, before ONNX Runtime sees it.

Most runs change no graph, so the large package onnx is imported where it is used.
"""

from collections.abc import Iterator
from typing import Any

from spkrec.errors import SpkrecError

FIRST_RUNTIME_THAT_POOLS_RIGHTLY = (1, 29)


def not_a_model(error: Exception) -> SpkrecError:
    return SpkrecError(f"this is not a whole ONNX model ({str(error)[:200]}). Download or export it again.")


def parse(content: bytes) -> Any:
    import onnx

    try:
        return onnx.load_model_from_string(content)
    except Exception as error:  # the error's class belongs to protobuf, and differs between its versions
        raise not_a_model(error) from None


def _parts(message: Any) -> Iterator[Any]:
    """Every part of a model at any depth: in subgraphs, in functions and in attributes too."""
    for field, value in message.ListFields():
        if field.message_type is None or field.message_type.name == "ValueInfoProto":
            continue
        for part in [value] if hasattr(value, "ListFields") else value:
            yield part
            if part.DESCRIPTOR.name != "TensorProto":  # listing a tensor's fields would copy its weights
                yield from _parts(part)


def has_external_weights(content: bytes) -> bool:
    if b"location" not in content:  # the key under which a tensor names its file
        return False
    tensors = (part for part in _parts(parse(content)) if part.DESCRIPTOR.name == "TensorProto")
    return any(tensor.data_location == tensor.EXTERNAL for tensor in tensors)


def prepared(content: bytes, runtime_version: tuple[int, ...]) -> bytes:
    """The model as ONNX Runtime may have it: it opens no other file, and every version computes it alike."""
    if has_external_weights(content):
        raise SpkrecError(
            "its network refers to weights in another file, and would use whatever lies there. "
            "Build the system again from the network's own files."
        )
    if runtime_version >= FIRST_RUNTIME_THAT_POOLS_RIGHTLY:
        return content
    model = parse(content)
    for part in _parts(model):
        if part.DESCRIPTOR.name == "NodeProto" and part.op_type == "AveragePool":
            _mend_pooling(part)
    return model.SerializeToString()


def _mend_pooling(node: Any) -> None:
    """With `ceil_mode` and `count_include_pad`, older runtimes divide a short last window by the full size.

    Without padding, `count_include_pad` has no meaning, so it is switched off. CAM++ has 52 such nodes.
    """
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if not all(name in attributes and attributes[name].i for name in ("ceil_mode", "count_include_pad")):
        return
    has_pads = "pads" in attributes and any(attributes["pads"].ints)
    pads_itself = "auto_pad" in attributes and attributes["auto_pad"].s.startswith(b"SAME")
    if has_pads or pads_itself:
        raise SpkrecError(
            "this version of ONNX Runtime gives wrong vectors for this model. "
            "Upgrade the package onnxruntime to version 1.29 or later."
        )
    attributes["count_include_pad"].i = 0


def integer_product() -> bytes:
    """A model that multiplies two 8-bit matrices, `codes` and `weights`."""
    from onnx import parser

    text = """
        <ir_version: 7, opset_import: ["": 13]>
        product (uint8[N, N] codes, int8[N, N] weights) => (int32[N, N] sums) { sums = MatMulInteger(codes, weights) }
    """
    return parser.parse_model(text).SerializeToString()
