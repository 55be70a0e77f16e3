"""PDFium's functions of one character or object, called for many at once.

PDFium has no such calls of its own. Here the loop is Python's `map`, which runs no Python, and
ctypes does not check the arguments, which would cost more than the call.
"""

import ctypes
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pypdfium2 import raw

_ROWS, _ROW_BYTES = 512, 32
_filled: Any = (ctypes.c_char * (_ROWS * _ROW_BYTES))()  # PDFium is not for threads, so one will do


def handles(addresses: np.ndarray) -> list[ctypes.c_void_p]:
    """A bare integer would be passed in 32 bits."""
    return list(map(ctypes.c_void_p, addresses.tolist()))


def on(owner: Any, indices: np.ndarray) -> tuple[Iterable[Any], list[int]]:
    """The arguments for these characters of a text page, or these objects of a page."""
    return itertools.repeat(ctypes.byref(owner.contents)), indices.tolist()


def returned(function: Any, result: Any, *arguments: Iterable[Any]) -> np.ndarray:
    """What it returns for each of the arguments. For an address, `result` is `c_size_t`."""
    return np.fromiter(map(_unchecked(function.__name__, result), *arguments), result)


def written(
    function: Any, kind: Any, count: int, *arguments: Iterable[Any], as_one: bool = False
) -> np.ndarray:
    """[count, calls]: the numbers that it writes, or 0 where it writes none.

    After its `arguments` it takes a pointer for each number, or `as_one` to a struct of them.
    """
    call, given = _unchecked(function.__name__, ctypes.c_int), list(map(iter, arguments))
    pointers = [_pointers(n * ctypes.sizeof(kind)) for n in range(1 if as_one else count)]
    table, blocks = np.frombuffer(_filled, kind).reshape(_ROWS, -1)[:, :count], list[np.ndarray]()
    while not blocks or len(blocks[-1]) == _ROWS:
        table[:] = 0
        calls = len(list(map(call, *(itertools.islice(each, _ROWS) for each in given), *pointers)))
        blocks.append(table[:calls].astype(float))
    return np.concatenate(blocks).T


@functools.cache
def _pointers(offset: int) -> Sequence[Any]:
    return [ctypes.byref(_filled, row * _ROW_BYTES + offset) for row in range(_ROWS)]


@functools.cache
def _unchecked(name: str, result: Any) -> Any:
    return ctypes.cast(getattr(raw, name), ctypes.PYFUNCTYPE(result))
