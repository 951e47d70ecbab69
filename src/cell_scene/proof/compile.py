"""Compiles the kernels once for each version of their source, and keeps them in the user's cache.

Each kernel has one signature, read from its annotations, so nothing is compiled after `ensure_compiled`. numba's own
cache watches only the file of the function that it stores, and would miss a change in a callee. So the cache's folder
is named after the content of every file with a kernel, which also lets checkouts share it.
"""

import fcntl
import hashlib
import inspect
import platform
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, cast, get_type_hints

import numba
from numba.core import caching

from cell_scene.cache import cache_folder
from cell_scene.proof import records

# Without numba's runtime a kernel cannot allocate, and pays nothing for counting references to its arrays.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
# numba's type stubs know neither these options nor its cache.
_njit: Any = numba.njit
_types: Any = numba.types
_caching: Any = caching
_SCALARS = {float: numba.float64, int: numba.int64, bool: numba.boolean}
_MODULES_WITH_ENTRIES = ("curves", "hulls", "placing", "prove", "stretches", "tree", "winding")

_kernels: list[Any] = []
_entries: list["_EntryPoint"] = []
_lock = threading.Lock()


def ensure_compiled() -> None:
    """Loads every kernel from the cache, or compiles it and says so on stderr. Later calls return at once.

    The first check does this by itself. Call it beforehand where that check must not wait. The cache lies under
    ``$CELL_SCENE_CACHE``, or else ``~/.cache/cell_scene``. If that cannot be written, each process compiles anew.
    """
    _import_kernels()
    with _lock:
        if all(each.load() for each in _entries):
            return
        with ExitStack() as stack:
            is_kept = _hold_cache(stack)
            if not all(each.load() for each in _entries):  # Another process may have compiled them meanwhile.
                _compile(is_kept)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """For a function that only other kernels call. Define it before them."""
    _kernels.append(_njit(function, no_cpython_wrapper=True, forceinline=False, **_OPTIONS))
    return cast(F, _kernels[-1])


def inlined[F: Callable[..., Any]](function: F) -> F:
    """For a kernel that is copied into its callers, since passing its arguments would cost more than it does."""
    _kernels.append(_njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))
    return cast(F, _kernels[-1])


def entry[F: Callable[..., Any]](function: F) -> F:
    """For a kernel that Python calls. It releases the GIL, and trusts its arrays to be as annotated, and contiguous."""
    _entries.append(_EntryPoint(function))
    return cast(F, _entries[-1])


def numba_type(annotation: Any) -> Any:
    """Of a scalar, of an ``Annotated`` alias that carries it, or of a NamedTuple of those."""
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    if hasattr(annotation, "_fields"):
        fields = get_type_hints(annotation, include_extras=True).values()
        return _types.BaseTuple.from_types([numba_type(field) for field in fields], annotation)
    return annotation.__metadata__[0]


class _EntryPoint:
    """Calls the machine code directly, since numba's dispatcher takes as long to type the arguments as a check does."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._dispatcher = _njit(function, nogil=True, **_OPTIONS)
        self._compiled: Any = None

    def __call__(self, *arguments: object) -> Any:
        if self._compiled is None:
            ensure_compiled()
        return self._compiled.entry_point(*arguments)

    def load(self) -> bool:
        if self._compiled is None:
            try:
                self._compiled = _Cache(self.function).load(_signature(self.function), self._dispatcher.targetctx)
            except Exception:  # Whatever is wrong with the cache, compiling mends it.
                return False
        return self._compiled is not None

    def compile(self, is_kept: bool) -> None:
        signature = _signature(self.function)
        self._dispatcher.compile(signature)
        self._compiled = self._dispatcher.overloads[signature]
        if is_kept:
            stored = _Cache(self.function)
            stored.flush()
            stored.save_overload(signature, self._compiled)


def _import_kernels() -> None:
    for name in _MODULES_WITH_ENTRIES:
        import_module(f"{__package__}.{name}")


def _compile(is_kept: bool) -> None:
    if is_kept:
        outcome = f"It is kept in {_folder()}."
    else:
        outcome = f"It cannot be kept in {_folder()}: set CELL_SCENE_CACHE to a folder that can be written."
    print(f"cell_scene: compiling the collision proof, which takes a while. {outcome}", file=sys.stderr, flush=True)
    for each in _kernels:
        if not each.signatures:
            each.compile(_signature(each.py_func))
            each.disable_compile()
    for each in _entries:
        each.compile(is_kept)


def _hold_cache(stack: ExitStack) -> bool:
    """Waits for any other process that is compiling. False if the cache cannot be written."""
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        lock = stack.enter_context((_folder() / "lock").open("w"))
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("cell_scene: waiting for another process to compile the collision proof.", file=sys.stderr)
            fcntl.flock(lock, fcntl.LOCK_EX)
    except OSError:
        return False
    return True


def _signature(function: Callable[..., Any]) -> tuple[Any, ...]:
    return tuple(numba_type(each.annotation) for each in inspect.signature(function).parameters.values())


@cache
def _folder() -> Path:
    content = hashlib.sha256(f"{numba.__version__} {sys.version_info[:2]}".encode())
    functions = [*(each.py_func for each in _kernels), *(each.function for each in _entries)]
    for file in sorted({__file__, records.__file__, *map(inspect.getfile, functions)}):
        content.update(Path(file).read_bytes())
    return cache_folder() / "proof" / f"{platform.machine()}-{content.hexdigest()[:16]}"


class _Locator(_caching._CacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str:
        return str(_folder())

    def get_source_stamp(self) -> str:
        return _folder().name

    def get_disambiguator(self) -> str:
        return "kernel"

    @classmethod
    def from_function(cls, function: object, file: str) -> "_Locator":
        return cls()


class _CacheFiles(_caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(_caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheFiles

    def load(self, signature: tuple[Any, ...], context: Any) -> Any:
        """As `load_overload`, without importing numba's whole library of functions, which only compiling needs."""
        return self._load_overload(signature, context)
