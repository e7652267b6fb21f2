"""Loops that numba compiles once for each kind of processor, and that later commands run without numba.

Starting numba takes half a second even when its own cache is full, which is more than many commands need for their
work. So a loop is compiled to a plain C function, and its machine code is kept. That loads in a tenth of the time.
"""

import ctypes
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from spkrec.arrays import Array
from spkrec.cache import cached_array

Kind = tuple[str, int]  # of an argument: its number type, and its dimensions, which are 0 for a plain number
C_TYPES = {"voidptr": ctypes.c_void_p, "int64": ctypes.c_int64, "float64": ctypes.c_double}
ENTRY = "spkrec_loop"
LLVM_LOCK = threading.Lock()  # only one thread at a time may use LLVM


class CompiledLoop:
    """A decorator for a function of contiguous arrays, ints and floats that returns a float.

    It runs without Python's lock. It may not create an array or raise an error, because both need numba's runtime. So
    its caller gives it the arrays to work in.
    """

    def __init__(self, function: Callable[..., float]) -> None:
        self.function = function
        self._loaded: dict[tuple[Kind, ...], Any] = {}

    def __call__(self, *arguments: Array | float) -> float:
        kinds, words = list[Kind](), list[float]()
        for argument in arguments:
            if isinstance(argument, np.ndarray):
                assert argument.flags.c_contiguous
                kinds.append((argument.dtype.char, argument.ndim))
                words += argument.ctypes.data, *argument.shape
            else:
                kinds.append(("float64" if isinstance(argument, float) else "int64", 0))
                words.append(argument)
        if (key := tuple(kinds)) not in self._loaded:
            with LLVM_LOCK:
                self._loaded[key] = self._loaded.get(key) or _load(self.function, key)
        return self._loaded[key](*words)


def _c_parameters(kinds: tuple[Kind, ...]) -> list[str]:
    """In C, an array is its address and then its shape."""
    return [name for kind, ndim in kinds for name in (["voidptr"] + ["int64"] * ndim if ndim else [kind])]


def _load(function: Callable[..., float], kinds: tuple[Kind, ...]) -> Callable[..., float]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    processor = {"cpu": llvm.get_host_cpu_name(), "features": llvm.get_host_cpu_features().flatten()}
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**processor, opt=3, jit=True)
    sources = [Path(name).read_bytes() for name in (function.__code__.co_filename, __file__)]
    key = sources, kinds, machine.triple, processor, llvmlite.__version__
    code = cached_array(
        function.__name__, key, lambda: np.frombuffer(machine.emit_object(_compile(function, kinds)), "u1")
    )

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code.tobytes()))
    engine.finalize_object()
    address = engine.get_function_address(ENTRY)
    engine.detach()  # the code must stay in memory for as long as the process lives
    signature = ctypes.CFUNCTYPE(ctypes.c_double, *(C_TYPES[name] for name in _c_parameters(kinds)))
    return signature(address)


def _compile(function: Callable[..., float], kinds: tuple[Kind, ...]) -> llvm.ModuleRef:
    import numba
    from numba.np.numpy_support import carray

    parameters = _c_parameters(kinds)
    names = [f"word{place}" for place in range(len(parameters))]
    arguments, words = [], iter(names)
    for kind, ndim in kinds:
        first, shape = next(words), "".join(f"{next(words)}, " for _ in range(ndim))
        arguments.append(f"carray({first}, ({shape}), np.{np.dtype(kind).name})" if ndim else first)
    # numba needs a function with a fixed number of parameters, so one is written for these kinds.
    loop = numba.njit(function, fastmath=True, error_model="numpy")
    entry = eval(f"lambda {', '.join(names)}: loop({', '.join(arguments)})", {"loop": loop, "carray": carray, "np": np})
    compiled = numba.cfunc(f"float64({', '.join(parameters)})")(entry)

    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = ENTRY
    # The code names numba's runtime on paths that such a loop never takes. Each of those names must still exist.
    unused = [f.name for f in module.functions if f.is_declaration and f.name.startswith(("numba_", "NRT_"))]
    stubs = [f"define void @{name}() {{ call void @llvm.trap() unreachable }}" for name in unused]
    module.link_in(llvm.parse_assembly("\n".join(["declare void @llvm.trap()", *stubs])))
    return module
