"""Loads libembstore. Its declarations come from its own headers, so `lib` has every public call.

A wheel carries the programs and the headers. A checkout uses those of $EMBSTORE_BUILD.
"""

import os
import re
from pathlib import Path
from typing import Any

import cffi

_PACKAGE = Path(__file__).resolve().parent

if (_PACKAGE / "native").is_dir():
    PROGRAMS = _HEADERS = _PACKAGE / "native"
    (_LIBRARY,) = PROGRAMS.glob("libembstore.so.*")
else:
    _CHECKOUT = _PACKAGE.parents[1]
    PROGRAMS = Path(os.environ.get("EMBSTORE_BUILD", _CHECKOUT / "build/plain")).resolve()
    _HEADERS = _CHECKOUT / "include/embstore"
    _LIBRARY = PROGRAMS / ".libs/libembstore.so"

ffi: Any = cffi.FFI()
for _header in ("types.h", "embstore.h", "query.h", "serving.h"):
    _text = (_HEADERS / _header).read_text(encoding="utf-8")
    # cffi has no preprocessor.
    ffi.cdef(re.sub(r"(?ms)^#ifdef __cplusplus$.*?^#endif$|^#[^\n]*", "", _text))

lib: Any = ffi.dlopen(str(_LIBRARY))


def c_string(text: str, what: str) -> bytes:
    """Text as a `const char *`, which a NUL would silently cut short."""
    if not isinstance(text, str):
        raise TypeError(f"expected {what} as a str, got {type(text).__name__}")
    if "\0" in text:
        raise ValueError(f"expected {what} without a NUL character")
    return text.encode(errors="surrogateescape")


def constant(prefix: str, name: str, what: str) -> int:
    """The enum value that a word names: EMB_POOL_SUM for "EMB_POOL_" and "sum"."""
    try:
        return int(getattr(lib, f"{prefix}{name}".upper()))
    except AttributeError:
        known = ", ".join(k.removeprefix(prefix).lower() for k in dir(lib) if k.startswith(prefix))
        raise ValueError(f"expected {what} ({known}), got {name!r}") from None
