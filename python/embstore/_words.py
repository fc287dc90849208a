"""Python values as the words of a command, and replies as Python values."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._errors import error_of_reply
from ._library import ffi, lib

Word: TypeAlias = str | bytes | int | float | NDArray[Any]


def encode(word: Word) -> bytes:
    if isinstance(word, str | Real):
        return str(word).encode()
    if isinstance(word, np.ndarray):
        return word.tobytes()
    if isinstance(word, bytes):
        return word
    raise TypeError(f"expected a str, bytes, a number or an array, got {type(word).__name__}")


def option_words(options: Mapping[str, object]) -> list[str]:
    """Turns {"init": ("normal", 0, 1), "lr": 0.1} into words. None leaves an option out."""
    words = []
    for name, value in options.items():
        if callable(value):
            raise TypeError(f"expected {name} as a name or a number, got {value!r}")
        if value is not None:
            parts = value if isinstance(value, tuple | list) else str(value).split()
            words += [name.upper(), *map(str, parts)]
    return words


def take_reply(response: object) -> Any:
    """Converts an emb_response, and frees it."""
    try:
        return _convert(response)
    finally:
        lib.emb_response_free(response)


def _convert(response: object) -> Any:
    kind = lib.emb_response_kind_of(response)
    if kind == lib.EMB_RESPONSE_NIL:
        return None
    if kind == lib.EMB_RESPONSE_INTEGER:
        return lib.emb_response_integer(response)
    if kind == lib.EMB_RESPONSE_ARRAY:
        count = lib.emb_response_count(response)
        return [_convert(lib.emb_response_item(response, i)) for i in range(count)]
    size = ffi.new("size_t *")
    text = ffi.unpack(lib.emb_response_string(response, size), size[0])
    return error_of_reply(text.decode(errors="replace")) if kind == lib.EMB_RESPONSE_ERROR else text
