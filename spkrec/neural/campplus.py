"""The layers of a CAM++ network (Wang and others, 2023), read from its ONNX file.

A head of two-dimensional convolutions turns the filter bank into frames of 20 ms. Three dense blocks follow. Each of
their layers reads all the channels so far, and adds 32. The mean and the deviation over time then give the vector.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from onnx import helper, numpy_helper

from spkrec.arrays import Array

RESIDUAL_PAIRS = 2
BLOCK_LAYERS = (12, 24, 16)
SEGMENT_FRAMES = 100  # a layer's gate hears the mean of the whole utterance, and that of such a segment


class Conv(NamedTuple):
    weights: Array  # (outputs, inputs, *kernel)
    bias: Array  # (outputs,)
    attributes: dict[str, Any]  # strides, pads and the like
    input: str  # the tensors' names in the file
    output: str


class Norm(NamedTuple):
    """Batch normalisation: scale x + shift, for each channel."""

    scale: Array
    shift: Array


class Residual(NamedTuple):
    """relu(second(relu(first(x))) + shortcut(x)). Without a shortcut, x itself is added."""

    first: Conv
    second: Conv
    shortcut: Conv | None
    output: str


class DenseLayer(NamedTuple):
    """With h = relu(narrowing(relu(norm(x)))), it gives local(h) sigmoid(gate_out(relu(gate_in(means of h))))."""

    norm: Norm
    narrowing: Conv
    local: Conv
    gate_in: Conv
    gate_out: Conv
    output: str


class DenseBlock(NamedTuple):
    """Its result is transit(relu(norm(all the channels)))."""

    layers: list[DenseLayer]
    norm: Norm
    transit: Conv


class CamPlusPlus(NamedTuple):
    """A relu follows `first`, `last_of_head`, `to_frames` and the last block."""

    first: Conv
    residuals: list[Residual]
    last_of_head: Conv
    to_frames: Conv
    blocks: list[DenseBlock]
    to_vector: Conv
    vector_norm: Norm


def read_layers(model: Any, block_layers: tuple[int, ...] = BLOCK_LAYERS) -> CamPlusPlus:
    """The file lists its nodes in the order in which they run. Raises ValueError if there are too few of them."""
    nodes = _Nodes(model.graph)
    try:
        first = next(nodes.convs)
        residuals = [nodes.residual(has_shortcut) for has_shortcut in (True, False) * RESIDUAL_PAIRS]
        last_of_head, to_frames = next(nodes.convs), next(nodes.convs)
        blocks = [nodes.dense_block(size) for size in block_layers]
        return CamPlusPlus(first, residuals, last_of_head, to_frames, blocks, next(nodes.convs), next(nodes.norms))
    except (StopIteration, KeyError):
        raise ValueError("the graph is not that of CAM++") from None


class _Nodes:
    """The graph's nodes of each kind, to be taken in turn."""

    def __init__(self, graph: Any) -> None:
        def of_kind(kind: str) -> Iterator[Any]:
            return (node for node in graph.node if node.op_type == kind)

        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._tensors |= {_output(node): _attributes(node).get("value") for node in of_kind("Constant")}
        gates = set(map(_output, of_kind("Sigmoid")))
        self.convs = map(self._conv, of_kind("Conv"))
        self.norms = map(self._norm, of_kind("BatchNormalization"))
        self._sums = map(_output, of_kind("Add"))
        self._gated = (_output(node) for node in of_kind("Mul") if gates.intersection(node.input))

    def residual(self, has_shortcut: bool) -> Residual:
        return Residual(
            next(self.convs), next(self.convs), next(self.convs) if has_shortcut else None, next(self._sums)
        )

    def dense_block(self, size: int) -> DenseBlock:
        return DenseBlock([self._dense_layer() for _ in range(size)], next(self.norms), next(self.convs))

    def _dense_layer(self) -> DenseLayer:
        narrowing, local, gate_in, gate_out = [next(self.convs) for _ in range(4)]
        return DenseLayer(next(self.norms), narrowing, local, gate_in, gate_out, next(self._gated))

    def _conv(self, node: Any) -> Conv:
        source, *names = node.input
        weights, *biases = map(self._array, names)
        return Conv(weights, sum(biases, np.zeros(len(weights))), _attributes(node), source, _output(node))

    def _norm(self, node: Any) -> Norm:
        _, *names = node.input
        gain, offset, mean, variance = map(self._array, names)
        scale = gain / np.sqrt(variance + _attributes(node)["epsilon"])
        return Norm(scale, offset - scale * mean)

    def _array(self, name: str) -> Array:
        return numpy_helper.to_array(self._tensors[name]).astype(np.float64)


def _output(node: Any) -> str:
    return next(iter(node.output))


def _attributes(node: Any) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
