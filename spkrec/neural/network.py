"""An ONNX model in memory."""

import hashlib
import os
import threading
from functools import cached_property
from typing import Any
from weakref import WeakSet

import numpy as np
import onnxruntime

from spkrec.arrays import Array
from spkrec.errors import SpkrecError
from spkrec.neural import graphs
from spkrec.resources import free_threads

MOST_THREADS = 4  # for one call. A network's steps are too small to keep more of them busy.


class Network:
    """Many utterances are spread over the threads, one each, which wastes least. A lone call gets several threads."""

    def __init__(self, content: bytes, fast_graph: bytes = b"") -> None:
        """`fast_graph` is a faster form of `content`, which then runs in its place."""
        onnxruntime.disable_telemetry_events()  # for a program that imported it before it imported spkrec
        self.content = content
        self.is_fast_form = bool(fast_graph)
        runtime_version = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
        self._graph = fast_graph or graphs.prepared(content, runtime_version)
        self._sessions: dict[int, Any] = {}  # by their number of threads
        self._starting = threading.Lock()
        session = self._session()
        self.inputs: dict[str, list[Any]] = {node.name: node.shape for node in session.get_inputs()}
        self.outputs: dict[str, list[Any]] = {node.name: node.shape for node in session.get_outputs()}
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def as_array(self) -> Array:
        return np.frombuffer(self.content, np.uint8)

    def run(self, inputs: dict[str, Array]) -> list[Array]:
        session = self._session()
        try:
            return session.run(None, inputs)
        except Exception as error:
            raise SpkrecError(f"the network failed ({str(error)[:300]}). Check that it is a speaker model.") from error

    def _session(self) -> Any:
        # Only the fast form starts quickly enough for a second session to pay.
        threads = min(free_threads(), MOST_THREADS) if self.is_fast_form else 1
        with self._starting:
            session = self._sessions.get(threads)
            if session is None:
                session = _started(self._graph, threads)
                self._sessions[threads] = session
                _networks.add(self)
        return session

    def end_threads(self) -> None:
        """They start again when they are needed."""
        self._sessions = {threads: session for threads, session in list(self._sessions.items()) if threads == 1}


def _before_fork() -> None:
    """A child has none of its parent's threads, and would wait for them for ever when it ends."""
    for network in list(_networks):
        network.end_threads()


_networks: WeakSet[Network] = WeakSet()
os.register_at_fork(before=_before_fork)


def _started(graph: bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between calls, its threads sleep
    options.log_severity_level = 4  # errors reach the user as one message of ours
    options.enable_mem_pattern = False  # it plans for one input length, and ours all differ
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's errors share no narrower class
        raise graphs.not_a_model(error) from error
