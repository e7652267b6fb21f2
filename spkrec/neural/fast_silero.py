"""Silero's network as one call for all the steps of many lanes. It has the same weights, and gives the same answers.

The published graph takes one step at a time, and its convolutions see four frames each. Only its LSTM needs the step
before. So here everything else is a few large matrix products.
"""

from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper, parser

from spkrec.arrays import Array

WEIGHTS_PREFIX = "If_0_then_branch__Inline_0__"  # of the weights for 16 kHz
FRAMES, FRAME, HOP, MIRRORED = 4, 256, 128, 64  # of its Fourier transform of one step
STRIDES = (1, 2, 2, 1)  # of its four convolutions
GATE_ORDER = (0, 3, 1, 2)  # PyTorch has the gates i, f, c, o, and ONNX wants i, o, f, c

GRAPH = """
    <ir_version: 7, opset_import: ["": 13]>
    silero (float[steps, lanes, samples] windows) => (float[steps, lanes, 1] probabilities) {
        frames = Gather <axis = 2> (windows, frame_places)
        real = MatMul(frames, cosines)
        imaginary = MatMul(frames, sines)
        real_power = Mul(real, real)
        imaginary_power = Mul(imaginary, imaginary)
        power = Add(real_power, imaginary_power)
        magnitudes = Sqrt(power)
        x0 = Reshape(magnitudes, flat_shape)
        %s
        states = LSTM <hidden_size = 128> (x4, input_weights, state_weights, gate_biases)
        flat_states = Squeeze(states, direction_axis)
        active = Relu(flat_states)
        weighted = MatMul(active, last_weights)
        log_odds = Add(weighted, last_bias)
        probabilities = Sigmoid(log_odds)
    }
"""
LAYER = "product{0} = MatMul(x{0}, weights{0})\n sum{0} = Add(product{0}, bias{0})\n x{1} = Relu(sum{0})\n"


def whole_lane_graph(model: Any, num_samples: int) -> bytes:
    """`num_samples` are those of one step. It raises KeyError or ValueError if the model has another form."""
    found = _weights(model)
    cosines, sines = np.split(found["stft.forward_basis_buffer"].reshape(-1, FRAME).T, 2, axis=1)
    places = np.pad(np.arange(num_samples), (0, MIRRORED), "reflect")
    weights = {
        "frame_places": places[HOP * np.arange(FRAMES)[:, None] + np.arange(FRAME)],
        "cosines": cosines,
        "sines": sines,
        "flat_shape": np.array([0, 0, -1]),
        "input_weights": _gates(found["decoder.rnn.weight_ih"]),
        "state_weights": _gates(found["decoder.rnn.weight_hh"]),
        "gate_biases": np.hstack([_gates(found["decoder.rnn.bias_ih"]), _gates(found["decoder.rnn.bias_hh"])]),
        "direction_axis": np.array([1]),
        "last_weights": found["decoder.decoder.2.weight"].reshape(-1, 1),
        "last_bias": found["decoder.decoder.2.bias"],
    }
    num_frames = FRAMES
    for layer, stride in enumerate(STRIDES):
        kernel, bias = (found[f"encoder.{layer}.reparam_conv.{part}"] for part in ("weight", "bias"))
        weights[f"weights{layer}"] = _as_matrix(kernel, num_frames, stride)
        num_frames = len(range(0, num_frames, stride))
        weights[f"bias{layer}"] = np.tile(bias, num_frames)

    fast = parser.parse_model(GRAPH % "".join(LAYER.format(layer, layer + 1) for layer in range(len(STRIDES))))
    fast.graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in weights.items())
    return fast.SerializeToString()


def _weights(model: Any) -> dict[str, Array]:
    branches = (
        part.g for node in model.graph.node for part in node.attribute if part.type == onnx.AttributeProto.GRAPH
    )
    constants = (node for branch in branches for node in branch.node if node.op_type == "Constant")
    return {
        name.removeprefix(WEIGHTS_PREFIX): numpy_helper.to_array(attribute.t)
        for node in constants
        for name, attribute in zip(node.output, node.attribute, strict=False)
        if name.startswith(WEIGHTS_PREFIX) and attribute.name == "value"
    }


def _as_matrix(kernel: Array, num_frames: int, stride: int) -> Array:
    """A padded convolution (outputs, inputs, 3), as a matrix from (frames x inputs) to (fewer frames x outputs)."""
    taps = (np.eye(num_frames, k=1 - tap, dtype=np.float32)[:, ::stride] for tap in range(kernel.shape[-1]))
    return np.sum([np.kron(frames, kernel[..., tap].T) for tap, frames in enumerate(taps)], axis=0)


def _gates(weights: Array) -> Array:
    gates = np.split(weights, len(GATE_ORDER))
    return np.concatenate([gates[gate] for gate in GATE_ORDER])[None]
