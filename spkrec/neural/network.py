"""An ONNX model in memory."""

import hashlib
from functools import cached_property
from typing import Any

import numpy as np

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.neural import graphs


class Network:
    """Each call runs on one thread. Work is spread over threads by utterance, which wastes less."""

    def __init__(self, content: bytes, fast_graph: bytes = b"") -> None:
        """`fast_graph` is a faster form of `content`, which then runs in its place."""
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for a program that imported it before it imported spkrec
        self.content = content
        runtime_version = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
        self.is_fast_form = bool(fast_graph)
        graph = fast_graph or graphs.prepared(content, runtime_version)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # errors reach the user as one message of ours
        options.enable_mem_pattern = False  # it plans for one input length, and ours all differ
        try:
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower class
            raise graphs.not_a_model(error) from None
        self.inputs: dict[str, list[Any]] = {node.name: node.shape for node in self._session.get_inputs()}
        self.outputs: dict[str, list[Any]] = {node.name: node.shape for node in self._session.get_outputs()}
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def as_array(self) -> Array:
        return np.frombuffer(self.content, np.uint8)

    def run(self, inputs: dict[str, Array]) -> list[Array]:
        try:
            return self._session.run(None, inputs)
        except Exception as error:
            raise SpkrecError(f"the network failed ({str(error)[:300]}). Check that it is a speaker model.") from None
