"""Checking and mending the graph of an ONNX model, before ONNX Runtime sees it."""

from collections.abc import Iterator
from typing import Any

import onnx

from spkrec.errors import SpkrecError

FIRST_RUNTIME_THAT_POOLS_RIGHTLY = (1, 29)


def not_a_model(error: Exception) -> SpkrecError:
    return SpkrecError(f"this is not a whole ONNX model ({str(error)[:200]}). Download or export it again.")


def parse(content: bytes) -> onnx.ModelProto:
    try:
        return onnx.load_model_from_string(content)
    except Exception as error:  # the error's class belongs to protobuf, and differs between its versions
        raise not_a_model(error) from None


def _parts(message: Any) -> Iterator[Any]:
    """Every node and every tensor at any depth: in subgraphs, in functions and in attributes too."""
    for field, value in message.ListFields():
        if field.message_type is None or field.message_type.name == "ValueInfoProto":
            continue
        for part in [value] if hasattr(value, "ListFields") else value:
            if isinstance(part, onnx.NodeProto | onnx.TensorProto):
                yield part
            if not isinstance(part, onnx.TensorProto):
                yield from _parts(part)


def _is_external(part: Any) -> bool:
    return isinstance(part, onnx.TensorProto) and part.data_location == onnx.TensorProto.EXTERNAL


def has_external_weights(model: onnx.ModelProto) -> bool:
    return any(map(_is_external, _parts(model)))


def prepared(content: bytes, runtime_version: tuple[int, ...]) -> bytes:
    """The model as ONNX Runtime may have it: it opens no other file, and every version computes it alike."""
    model = parse(content)
    for part in _parts(model):
        if _is_external(part):
            raise SpkrecError(
                "its network refers to weights in another file, and would use whatever lies there. "
                "Build the system again from the network's own files."
            )
        if isinstance(part, onnx.NodeProto) and part.op_type == "AveragePool":
            _mend_pooling(part, runtime_version)
    return model.SerializeToString()


def _mend_pooling(node: onnx.NodeProto, runtime_version: tuple[int, ...]) -> None:
    """With `ceil_mode` and `count_include_pad`, older runtimes divide a short last window by the full size.

    Without padding, `count_include_pad` has no meaning, so it is switched off. CAM++ has 52 such nodes.
    """
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if not all(name in attributes and attributes[name].i for name in ("ceil_mode", "count_include_pad")):
        return
    has_pads = "pads" in attributes and any(attributes["pads"].ints)
    pads_itself = "auto_pad" in attributes and attributes["auto_pad"].s.startswith(b"SAME")
    if not (has_pads or pads_itself):
        attributes["count_include_pad"].i = 0
    elif runtime_version < FIRST_RUNTIME_THAT_POOLS_RIGHTLY:
        raise SpkrecError(
            "this version of ONNX Runtime gives wrong vectors for this model. "
            "Upgrade the package onnxruntime to version 1.29 or later."
        )
