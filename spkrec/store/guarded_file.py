"""HDF5 can crash when one of its writes fails. So it never sees a full disk or Ctrl-C: they are raised afterwards."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO


class GuardedFile:
    """A file for h5py to write through. Every call into h5py must be made inside `held`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._fault: OSError | None = None

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._file, name)

        def call(*arguments: Any) -> Any:
            try:
                return method(*arguments)
            except OSError as error:
                self._fault = self._fault or error.with_traceback(None)
                return 0

        return call

    @contextmanager
    def held(self) -> Iterator[None]:
        received: list[int] = []
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) * (
            threading.current_thread() is threading.main_thread()
        )
        handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
            if received:
                signal.raise_signal(received[0])
            if self._fault:
                raise self._fault
