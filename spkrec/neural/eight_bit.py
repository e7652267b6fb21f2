"""Writing an ONNX graph that computes with 8-bit numbers.

Channels come last, where ONNX Runtime's 8-bit convolutions are fastest. Each channel has a step of its own. The runtime
never learns of it: the steps are folded into the weights of the convolution that reads the channel.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from spkrec.arrays import Array

RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own operators
OPSETS, FILE_VERSION = {"": 13, RUNTIME_DOMAIN: 1}, 7
LARGEST_CODE, MIDDLE_CODE, LARGEST_WEIGHT = 255, 128, 127
LARGEST_BIAS = 2**30  # it is added in 32 bits, and must leave room for the products
# A channel's range lies between its own (1) and the widest channel's (0). Its own would use the codes best, but a
# quiet channel's range is known less surely, and the weights that read it would get few codes.
OWN_RANGE_SHARE = 0.25
LEAST_RANGE = 0.25  # of the median channel's. A channel that was silent so far may still wake up.


class Coding(NamedTuple):
    """A channel's value is its step times (code - zero)."""

    steps: Array  # (channels,)
    zero: int

    @classmethod
    def positive(cls, highest: Array) -> "Coding":
        """What is negative becomes zero, so this is a relu too."""
        return cls(_ranges(highest) / LARGEST_CODE, 0)

    @classmethod
    def signed(cls, largest: Array) -> "Coding":
        return cls(_ranges(largest) / (LARGEST_CODE - MIDDLE_CODE), MIDDLE_CODE)

    def widened(self, largest: Array, zero: int) -> "Coding":
        """The same steps, times the least factor with which they reach these values. Such tensors can be added."""
        factor = np.max(largest / self.steps) / (LARGEST_CODE - zero)
        return Coding(factor * self.steps, zero)


def _ranges(seen: Array) -> Array:
    ranges = np.maximum(seen, LEAST_RANGE * np.median(seen[seen > 0]))
    return ranges**OWN_RANGE_SHARE * ranges.max() ** (1 - OWN_RANGE_SHARE)


def _weight_steps(largest: Array, bias: Array) -> Array:
    steps = np.maximum(largest / LARGEST_WEIGHT, np.abs(bias) / LARGEST_BIAS)
    return np.where(steps > 0, steps, 1)


class Coded(NamedTuple):
    name: str  # of a tensor of codes
    coding: Coding


class GraphWriter:
    def __init__(self, signed_weights: bool) -> None:
        """Signed and unsigned weights give the same results. See `multiplies_signed_weights` for the choice."""
        self._signed_weights = signed_weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def constant(self, values: object, dtype: type = np.float32) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def integers(self, values: object) -> str:
        return self.constant(values, np.int64)

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"result{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def as_floats(self, name: str) -> str:
        return self.node("Cast", name, to=TensorProto.FLOAT)

    def scale_and_zero(self, zero: int, scale: float = 1.0) -> tuple[str, str]:
        return self.constant(scale), self.constant(zero, np.uint8)

    def conv(
        self, x: Coded, weights: Array, bias: Array, result: Coding, input_means: Array, **attributes: Any
    ) -> Coded:
        """`weights` is (outputs, inputs, *kernel), and `input_means` (inputs,) are the channels' usual values."""
        kernel_axes = tuple(range(2, weights.ndim))
        exact = weights * np.expand_dims(x.coding.steps, (0, *kernel_axes))
        weight_steps = _weight_steps(np.abs(exact).max(axis=(1, *kernel_axes)), bias)
        each_step = np.expand_dims(weight_steps, (1, *kernel_axes))
        codes = np.round(exact / each_step)
        # Inputs are mostly positive, so the weights' rounding errors do not cancel. The bias makes up for their mean.
        errors = (exact - codes * each_step).sum(axis=kernel_axes)
        bias = bias + errors @ (input_means / x.coding.steps)
        return self._conv(x, codes, weight_steps, bias, result, **attributes)

    def scaled(self, name: str, scale: Array, shift: Array, result: Coding) -> Coded:
        """scale code + shift, for each channel of (batch, frames, channels)."""
        weight_steps = _weight_steps(np.abs(scale), shift)
        codes = np.round(scale / weight_steps)[:, None, None]
        x = Coded(name, Coding(np.ones(len(scale)), 0))
        return self._conv(x, codes, weight_steps, shift, result, group=len(scale))

    def add(self, first: Coded, second: Coded, result: Coding) -> Coded:
        """The three codings' steps must be multiples of each other."""

        def operand(x: Coded) -> tuple[str, ...]:
            return x.name, *self.scale_and_zero(x.coding.zero, x.coding.steps.max() / result.steps.max())

        inputs = *operand(first), *operand(second), *self.scale_and_zero(result.zero)
        return Coded(self.node("QLinearAdd", *inputs, domain=RUNTIME_DOMAIN), result)

    def finish(self, result: str, inputs: list[Any], output: Any, metadata: Mapping[str, str]) -> bytes:
        """`inputs` and `output` are ONNX's descriptions of them."""
        nodes = [*self._nodes, helper.make_node("Identity", [result], [output.name])]
        graph = helper.make_graph(nodes, "eight-bit", inputs, [output], self._constants)
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=FILE_VERSION)
        helper.set_model_props(model, dict(metadata))
        return model.SerializeToString()

    def _conv(
        self, x: Coded, codes: Array, weight_steps: Array, bias: Array, result: Coding, **attributes: Any
    ) -> Coded:
        zero, dtype = (0, np.int8) if self._signed_weights else (MIDDLE_CODE, np.uint8)
        weights = (
            self.constant(codes + zero, dtype),
            self.constant(weight_steps / result.steps),
            self.constant(zero, dtype),
        )
        inputs = x.name, *self.scale_and_zero(x.coding.zero), *weights, *self.scale_and_zero(result.zero)
        bias_codes = self.constant(np.round(bias / weight_steps), np.int32)
        name = self.node("QLinearConv", *inputs, bias_codes, domain=RUNTIME_DOMAIN, channels_last=1, **attributes)
        return Coded(name, result)
