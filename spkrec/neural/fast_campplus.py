"""CAM++ written again as an 8-bit graph, which is about three times as fast.

Apart from rounding, it computes the same. A layer's gate is computed once for each segment, and not for each frame.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from spkrec.arrays import Array
from spkrec.neural.campplus import SEGMENT_FRAMES, CamPlusPlus, Conv, DenseBlock, DenseLayer, Norm, Residual
from spkrec.neural.eight_bit import LARGEST_WEIGHT, MIDDLE_CODE, Coded, Coding, GraphWriter
from spkrec.neural.network import Network

LARGEST_FEATURE = 16  # a log energy less its mean. Only digital silence beside loud speech goes further.
# The filter bank is rounded four times, at these offsets in steps. Their mean has 10 bits, and costs nothing, because
# the processor multiplies four channels at once.
FEATURE_OFFSETS = np.array([-3, -1, 1, 3]) / 8
HEADROOM = 1.5  # real speech drives the dense blocks further than simulated speech does


class Seen(NamedTuple):
    """What a tensor of the float network held, for each channel."""

    highest: Array
    largest: Array  # in size, whatever its sign
    mean: Array


def observe(model: Any, layers: CamPlusPlus, utterances: Sequence[Array]) -> dict[str, Seen]:
    """Run the float model on filter banks (frames, bins). Its graph gets more outputs for that."""
    convs = [layers.first, layers.last_of_head, layers.to_frames, *(block.transit for block in layers.blocks)]
    names = set()
    for residual in layers.residuals:
        convs += filter(None, [residual.first, residual.second, residual.shortcut])
        names.add(residual.output)
    for layer in (layer for block in layers.blocks for layer in block.layers):
        convs += [layer.narrowing, layer.local]
        names.add(layer.output)
    names |= {name for conv in convs for name in (conv.input, conv.output)}

    del model.graph.output[:]
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, sorted(names)))
    network = Network(model.SerializeToString())
    seen: dict[str, list[Array]] = {name: [] for name in network.outputs}
    for features in utterances:
        for name, values in zip(seen, network.run(dict.fromkeys(network.inputs, features[None])), strict=True):
            channels = values.reshape(values.shape[1], -1)
            seen[name].append(np.array([channels.max(axis=1), np.abs(channels).max(axis=1), channels.mean(axis=1)]))
    return {name: _over_utterances(np.array(each, np.float64)) for name, each in seen.items()}


def _over_utterances(figures: Array) -> Seen:
    highest, largest, mean = figures.swapaxes(0, 1)
    return Seen(highest.max(axis=0).clip(0), largest.max(axis=0), mean.mean(axis=0))


class Channels(NamedTuple):
    """The channels of a dense block so far. They were coded apart, so each has its own zero."""

    name: str  # (batch, frames, channels)
    steps: Array
    zeros: Array

    @classmethod
    def of(cls, x: Coded) -> "Channels":
        return cls(x.name, x.coding.steps, np.full(len(x.coding.steps), x.coding.zero))


class Segments(NamedTuple):
    of_frames: str  # (batch, frames): the number of each frame's segment, counted through the whole batch
    averaging: str  # (segments, frames): times the frames, it gives the whole mean plus each segment's mean


class CamPlusPlusWriter:
    def __init__(self, seen: dict[str, Seen], signed_weights: bool) -> None:
        self._seen = seen
        self.graph = GraphWriter(signed_weights)

    def vector(self, layers: CamPlusPlus, features: str) -> str:
        """From (batch, frames, bins) to (batch, D)."""
        x = self._frames(self._head(layers, features), layers.to_frames)
        segments = self._segments(x.name)
        for block in layers.blocks:
            x = self._dense_block(x, block, segments, has_relu=block is layers.blocks[-1])
        return self._pooled(x, layers.to_vector, layers.vector_norm)

    def _head(self, layers: CamPlusPlus, features: str) -> Coded:
        """To (batch, bins, frames, channels)."""
        graph, first = self.graph, layers.first
        step, copies = LARGEST_FEATURE / LARGEST_WEIGHT, len(FEATURE_OFFSETS)
        one_copy = graph.node("Unsqueeze", features, graph.integers([1]))
        shifted = graph.node("Add", one_copy, graph.constant(step * FEATURE_OFFSETS.reshape(1, copies, 1, 1)))
        codes = graph.node("QuantizeLinear", shifted, *graph.scale_and_zero(MIDDLE_CODE, step))
        x = Coded(graph.node("Transpose", codes, perm=[0, 3, 2, 1]), Coding(np.full(copies, step), MIDDLE_CODE))
        weights = np.repeat(first.weights, copies, axis=1) / copies
        x = graph.conv(x, weights, first.bias, self._positive(first.output), np.zeros(copies), **first.attributes)
        for residual in layers.residuals:
            x = self._residual(x, residual)
        return self._conv(x, layers.last_of_head, self._positive(layers.last_of_head.output))

    def _residual(self, x: Coded, block: Residual) -> Coded:
        if block.shortcut:
            result = self._positive(block.output)
            added = self._conv(
                x, block.shortcut, result.widened(self._seen[block.shortcut.output].largest, MIDDLE_CODE)
            )
        else:
            result = x.coding.widened(self._seen[block.output].highest, 0)
            added = x
        inner = self._conv(x, block.first, self._positive(block.first.output))
        branch = self._conv(inner, block.second, result.widened(self._seen[block.second.output].largest, MIDDLE_CODE))
        return self.graph.add(branch, added, result)

    def _frames(self, x: Coded, conv: Conv) -> Coded:
        """To (batch, frames, channels). Each bin of each of the head's channels becomes a channel."""
        graph = self.graph
        _, width, _ = conv.weights.shape
        flat = graph.node("Reshape", graph.node("Transpose", x.name, perm=[0, 2, 3, 1]), graph.integers([0, -1, width]))
        steps = np.repeat(x.coding.steps, width // len(x.coding.steps))
        return self._conv(Coded(flat, Coding(steps, x.coding.zero)), conv, self._positive(conv.output, HEADROOM))

    def _segments(self, frames: str) -> Segments:
        graph = self.graph
        zero, one = graph.integers(0), graph.integers(1)
        batch, count = (graph.node("Gather", graph.node("Shape", frames), axis) for axis in (zero, one))
        of_frames = graph.node("Div", graph.node("Range", zero, count, one), graph.integers(SEGMENT_FRAMES))
        last = graph.node("Gather", of_frames, graph.integers(-1))
        num_segments = graph.node("Add", last, one)
        numbers = graph.node("Range", zero, num_segments, one)
        is_member = graph.node("Equal", graph.node("Unsqueeze", numbers, graph.integers([1])), of_frames)
        members = graph.as_floats(is_member)
        within = graph.node("Div", members, graph.node("ReduceSum", members, graph.integers([1])))
        averaging = graph.node("Add", within, graph.node("Reciprocal", graph.as_floats(count)))
        firsts = graph.node("Mul", graph.node("Range", zero, batch, one), num_segments)
        return Segments(graph.node("Add", graph.node("Unsqueeze", firsts, graph.integers([1])), of_frames), averaging)

    def _dense_block(self, x: Coded, block: DenseBlock, segments: Segments, has_relu: bool) -> Coded:
        channels = Channels.of(x)
        for layer in block.layers:
            new = Channels.of(self._dense_layer(channels, layer, segments))
            name = self.graph.node("Concat", channels.name, new.name, axis=-1)
            channels = Channels(name, np.append(channels.steps, new.steps), np.append(channels.zeros, new.zeros))
        transit = block.transit
        result = self._positive(transit.output, HEADROOM) if has_relu else self._signed(transit.output)
        return self._conv(self._normalised(channels, block.norm, transit), transit, result)

    def _dense_layer(self, channels: Channels, layer: DenseLayer, segments: Segments) -> Coded:
        graph = self.graph
        x = self._normalised(channels, layer.norm, layer.narrowing)
        narrow = self._conv(x, layer.narrowing, self._positive(layer.narrowing.output, HEADROOM))
        local = self._conv(narrow, layer.local, self._signed(layer.local.output))

        means = graph.node("MatMul", segments.averaging, graph.as_floats(narrow.name))
        means = graph.node("Flatten", means, axis=-1)
        hidden = graph.node("Relu", self._affine(means, layer.gate_in, narrow.coding.steps))
        gate = graph.node("Sigmoid", self._affine(hidden, layer.gate_out))

        result = self._signed(layer.output)
        values = graph.node("DequantizeLinear", local.name, *graph.scale_and_zero(MIDDLE_CODE))
        gate = graph.node("Mul", gate, graph.constant(local.coding.steps / result.steps))
        gated = graph.node("Mul", values, graph.node("Gather", gate, segments.of_frames))
        return Coded(graph.node("QuantizeLinear", gated, *graph.scale_and_zero(MIDDLE_CODE)), result)

    def _pooled(self, x: Coded, conv: Conv, norm: Norm) -> str:
        graph = self.graph
        values = graph.as_floats(x.name)
        mean = graph.node("ReduceMean", values, axes=[1])
        squares = graph.node("ReduceSumSquare", graph.node("Sub", values, mean), axes=[1])
        count = graph.as_floats(graph.node("Gather", graph.node("Shape", values), graph.integers(1)))
        deviation = graph.node("Sqrt", graph.node("Div", squares, graph.node("Sub", count, graph.constant(1))))
        both = graph.node("Flatten", graph.node("Concat", mean, deviation, axis=-1))
        projected = self._affine(both, conv, np.tile(x.coding.steps, 2))
        return graph.node("Add", graph.node("Mul", projected, graph.constant(norm.scale)), graph.constant(norm.shift))

    def _normalised(self, channels: Channels, norm: Norm, reader: Conv) -> Coded:
        """With the relu that follows."""
        scale = norm.scale * channels.steps
        shift = norm.shift - scale * channels.zeros
        return self.graph.scaled(channels.name, scale, shift, self._positive(reader.input, HEADROOM))

    def _conv(self, x: Coded, conv: Conv, result: Coding) -> Coded:
        return self.graph.conv(x, conv.weights, conv.bias, result, self._seen[conv.input].mean, **conv.attributes)

    def _affine(self, rows: str, conv: Conv, steps: Array | float = 1.0) -> str:
        """A convolution of width 1, in float, on (rows, channels)."""
        weights = conv.weights.squeeze(-1) * steps
        return self.graph.node("Gemm", rows, self.graph.constant(weights.T), self.graph.constant(conv.bias))

    def _positive(self, tensor: str, headroom: float = 1.0) -> Coding:
        return Coding.positive(headroom * self._seen[tensor].highest)

    def _signed(self, tensor: str) -> Coding:
        return Coding.signed(HEADROOM * self._seen[tensor].largest)


def eight_bit_graph(model: Any, layers: CamPlusPlus, utterances: Sequence[Array], signed_weights: bool) -> bytes:
    """A model with the inputs, output and metadata of `model`, which is used up. `utterances` set its ranges."""
    inputs, (output,) = list(model.graph.input), list(model.graph.output)
    description = helper.make_value_info(output.name, output.type)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    writer = CamPlusPlusWriter(observe(model, layers, utterances), signed_weights)
    (features,) = inputs
    return writer.graph.finish(writer.vector(layers, features.name), inputs, description, metadata)
