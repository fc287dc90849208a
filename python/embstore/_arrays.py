"""Checks what callers pass, and gives arrays that C may use: contiguous, aligned and native.

Values keep their dtype where the server knows it, since the server converts and checks them.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._library import ffi, lib

Array: TypeAlias = NDArray[Any]

_INT64 = np.dtype(np.int64)
_CODES: dict[np.dtype[Any], int] = {
    np.dtype(np.float32): lib.EMB_F32,
    np.dtype(np.float16): lib.EMB_F16,
    np.dtype(np.float64): lib.EMB_F64,
    np.dtype(np.int8): lib.EMB_I8,
    np.dtype(np.int16): lib.EMB_I16,
    np.dtype(np.int32): lib.EMB_I32,
    np.dtype(np.int64): lib.EMB_I64,
    np.dtype(np.uint8): lib.EMB_U8,
    np.dtype(np.bool_): lib.EMB_BOOL,
}
_BY_CODE = {code: dtype for dtype, code in _CODES.items()}
_BY_NAME = {
    ffi.typeof("emb_dtype").elements[code].removeprefix("EMB_").lower(): dtype
    for dtype, code in _CODES.items()
}

# The C array of a prepared array, which it keeps alive: pointer("int64_t[]", ids).
pointer = ffi.from_buffer
IDS = ffi.typeof("int64_t[]")
BYTES = ffi.typeof("uint8_t[]")


def dtype_for(code: int) -> np.dtype[Any]:
    """The dtype in which a table's rows arrive. NumPy has neither bf16 nor q8."""
    return _BY_CODE.get(code, np.dtype(np.float32))


def as_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """Takes the server's names too. They win, so "i8" has 8 bits, as everywhere in embstore."""
    return _BY_NAME[dtype] if isinstance(dtype, str) and dtype in _BY_NAME else np.dtype(dtype)


def values(array: Array) -> tuple[Any, int]:
    """The `void *` and the emb_dtype of a prepared array."""
    code = _CODES.get(array.dtype)
    if code is not None:
        return pointer(BYTES, array), code
    if array.dtype.name == "bfloat16":
        return pointer(BYTES, array.view(np.uint16)), lib.EMB_BF16
    raise TypeError(f"expected a dtype ({', '.join(_BY_NAME)} or bfloat16), got {array.dtype}")


def as_ids(ids: ArrayLike, what: str = "ids") -> Array:
    """As int64. Unsigned values name the same 64 bits."""
    array = np.asarray(ids)
    if array.dtype is _INT64 and array.flags.carray:
        return array
    if array.dtype.kind in "iu":
        return np.require(array, _INT64, ["C", "A"])
    if array.dtype.kind == "O" or (array.dtype.kind == "f" and not hasattr(ids, "dtype")):
        # NumPy makes floats of an empty list, and of one that mixes signed with unsigned.
        exact = np.asarray(ids, dtype=object)
        return np.array([_as_id(one, what) for one in exact.flat], _INT64).reshape(exact.shape)
    raise TypeError(f"expected integer {what}, got {array.dtype}")


def _as_id(value: Any, what: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"expected integer {what}, got {type(value).__name__}") from None
    if not -(2**63) <= number < 2**64:
        raise ValueError(f"expected {what} from -2**63 to 2**64-1, got {number}")
    return number - 2**64 if number >= 2**63 else number


def as_rows(rows: ArrayLike, shape: tuple[int, ...], what: str = "rows") -> Array:
    array = np.asarray(rows)
    if array.shape != shape and not (array.shape == (0,) and 0 in shape):
        raise ValueError(f"expected {what} of shape {shape}, got {array.shape}")
    if array.dtype in _CODES and array.flags.carray:
        return array
    dtype = array.dtype.newbyteorder("=")
    if dtype.kind == "u" and dtype not in _CODES:
        # What int64 cannot hold fits only a float table.
        dtype = np.dtype(np.float64 if array.size and array.max() >= 2**63 else np.int64)
    return np.require(array, dtype, ["C", "A"])


def as_output(out: Array | None, shape: tuple[int, ...], dtype: DTypeLike | None) -> Array:
    """The caller's own buffer, once it is known to fit."""
    if not isinstance(out, np.ndarray):
        raise TypeError(f"expected out to be a NumPy array, got {type(out).__name__}")
    if out.shape != shape:
        raise ValueError(f"expected out to have shape {shape}, got {out.shape}")
    if not out.flags.carray:
        raise ValueError("expected out to be C-contiguous, aligned and writable")
    if dtype is not None and out.dtype != as_dtype(dtype):
        raise ValueError(f"expected out to have dtype {as_dtype(dtype)}, got {out.dtype}")
    return out
