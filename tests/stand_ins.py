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


def small_campplus(block_layers, seed=0, gate_gain=1):
    """CAM++ with random weights and few channels. Its gates hear each frame's context, as the real one's do."""
    random, nodes, weights = np.random.default_rng(seed), [], {}

    def constant(values, dtype=np.float32):
        weights[name := f"w{len(weights)}"] = np.asarray(values, dtype)
        return name

    def node(kind, *inputs, **attributes):
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv(x, *shape, gain=1, **attributes):
        values = gain * random.standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
        pads = [size // 2 for size in shape[2:]] * 2
        return node("Conv", x, constant(values), constant(random.normal(0, 0.1, shape[0])), pads=pads, **attributes)

    def norm(x, size):
        parts = random.normal(0.5, 0.5, size), *random.normal(0, 0.3, (2, size)), random.uniform(0.5, 2, size)
        return node("BatchNormalization", x, *map(constant, parts), epsilon=1e-5)

    x = node("Unsqueeze", node("Transpose", "x", perm=[0, 2, 1]), constant([1], int))
    x = node("Relu", conv(x, 8, 1, 3, 3))
    for stride in (2, 1, 2, 1):
        branch = conv(node("Relu", conv(x, 8, 8, 3, 3, strides=[stride, 1])), 8, 8, 3, 3)
        x = node("Relu", node("Add", branch, conv(x, 8, 8, 1, 1, strides=[2, 1]) if stride == 2 else x))
    x = node("Reshape", node("Relu", conv(x, 8, 8, 3, 3, strides=[2, 1])), constant([1, 80, -1], int))
    x, width = node("Relu", conv(x, 16, 80, 5, strides=[2])), 16
    for size in block_layers:
        for _ in range(size):
            narrow = node("Relu", conv(node("Relu", norm(x, width)), 16, width, 1))
            local = conv(narrow, 8, 16, 3)
            pooled = node("AveragePool", narrow, kernel_shape=[100], strides=[100], ceil_mode=1)
            spread = node("Tile", node("Unsqueeze", pooled, constant([-1], int)), constant([1, 1, 1, 100], int))
            spread = node("Reshape", spread, constant([1, 16, -1], int))
            spread = node("Slice", spread, constant([0, 0, 0], int), node("Shape", narrow))
            context = node("Add", node("ReduceMean", narrow, axes=[-1]), spread)
            hidden = node("Relu", conv(context, 8, 16, 1))
            gate = node("Sigmoid", conv(hidden, 8, 8, 1, gain=gate_gain))
            x, width = node("Concat", x, node("Mul", local, gate), axis=1), width + 8
        x, width = conv(node("Relu", norm(x, width)), 32, width, 1), 32
    x = node("Relu", x)
    mean = node("ReduceMean", x, axes=[-1])
    centred = node("Sub", x, mean)
    deviation = node("Sqrt", node("ReduceMean", node("Mul", centred, centred), axes=[-1]))
    vector = norm(node("Flatten", conv(node("Concat", mean, deviation, axis=1), 24, 64, 1)), 24)
    nodes.append(helper.make_node("Identity", [vector], ["embedding"]))
    return model(nodes, {"x": ("N", "T", 80)}, {"embedding": ("N", 24)}, weights, framework="3d-speaker")
