"""Tiny networks that stand in for the pretrained ones, so that the tests need no download."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def model(nodes, inputs, outputs, weights=None, **metadata):
    """`inputs` and `outputs` give each name's shape. All are floats, except the detector's `sr`."""

    def described(shapes):
        return [
            helper.make_tensor_value_info(name, TensorProto.INT64 if name == "sr" else TensorProto.FLOAT, shape)
            for name, shape in shapes.items()
        ]

    tensors = [numpy_helper.from_array(np.asarray(values), name) for name, values in (weights or {}).items()]
    graph = helper.make_graph(nodes, "stand-in", described(inputs), described(outputs), tensors)
    result = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(result, metadata)
    return result


def speaker_network(seed=0, dim=32):
    """Random projections of each frame, rectified and averaged. It tells the voices of `support.voice` apart."""
    random = np.random.default_rng(seed)
    mixing = random.standard_normal((256, dim))
    weights = {"hidden_weights": random.standard_normal((80, 256)) / 9, "mixing": (mixing - mixing.mean(axis=0)) / 16}
    nodes = [
        helper.make_node("MatMul", ["x", "hidden_weights"], ["hidden"]),
        helper.make_node("Relu", ["hidden"], ["active"]),
        helper.make_node("ReduceMean", ["active"], ["pooled"], axes=[1], keepdims=0),
        helper.make_node("MatMul", ["pooled", "mixing"], ["embedding"]),
    ]
    weights = {name: values.astype(np.float32) for name, values in weights.items()}
    return model(nodes, {"x": ("N", "T", 80)}, {"embedding": ("N", dim)}, weights, framework="3d-speaker")


def speech_detector():
    """It has Silero's inputs and outputs. To it, speech is what changes fast, and a hum is not."""
    weights = {
        "differences": np.diff(np.eye(576), axis=1).astype(np.float32),
        "floor": np.float32(1e-12),
        "least": np.float32(np.log(1e-4)),
    }
    nodes = [
        helper.make_node("MatMul", ["input", "differences"], ["changes"]),
        helper.make_node("Mul", ["changes", "changes"], ["squares"]),
        helper.make_node("ReduceMean", ["squares"], ["power"], axes=[1], keepdims=1),
        helper.make_node("Add", ["power", "floor"], ["positive"]),
        helper.make_node("Log", ["positive"], ["level"]),
        helper.make_node("Sub", ["level", "least"], ["excess"]),
        helper.make_node("Sigmoid", ["excess"], ["output"]),
        helper.make_node("Identity", ["state"], ["stateN"]),
    ]
    inputs = {"input": ("N", 576), "state": (2, "N", 128), "sr": ()}
    return model(nodes, inputs, {"output": ("N", 1), "stateN": (2, "N", 128)}, weights)


def segmenter():
    """It has the classes of pyannote's model. To it, any sound is one speaker, and a very loud sound is two."""
    weights = {
        "floor": np.float32(1e-12),
        "slopes": np.float32([[0, 2, 0, 0, 12, 0, 0]]),
        "offsets": np.float32([0, 20, -99, -99, 40, -99, -99]),
    }
    nodes = [
        helper.make_node("Mul", ["input_values", "input_values"], ["squares"]),
        helper.make_node("AveragePool", ["squares"], ["power"], kernel_shape=[991], strides=[270]),
        helper.make_node("Add", ["power", "floor"], ["positive"]),
        helper.make_node("Log", ["positive"], ["level"]),
        helper.make_node("Transpose", ["level"], ["levels"], perm=[0, 2, 1]),
        helper.make_node("MatMul", ["levels", "slopes"], ["scaled"]),
        helper.make_node("Add", ["scaled", "offsets"], ["evidence"]),
        helper.make_node("LogSoftmax", ["evidence"], ["logits"], axis=-1),
    ]
    return model(nodes, {"input_values": ("N", 1, "S")}, {"logits": ("N", "T", 7)}, weights)


def hum(seconds, rate=16000):
    """Loud, but not speech to the stand-in detector."""
    return 0.1 * np.sin(2 * np.pi * 50 * np.arange(int(seconds * rate)) / rate)
