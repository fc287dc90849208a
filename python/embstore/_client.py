"""One emb_client, for one thread at a time. The GIL is released during each of its calls."""

import math
import weakref
from dataclasses import dataclass, field
from typing import Any

from ._errors import BY_STATUS, Error, RequestError
from ._library import c_string, constant, ffi, lib

_LONGEST_MS = 2**31 - 1


@dataclass(frozen=True)
class Endpoint:
    """All that it takes to connect. The address may hold a password."""

    address: str = field(repr=False)
    password: str | None = field(repr=False)
    timeout: float | None
    connect_timeout: float | None
    shared_memory: str


def _milliseconds(seconds: float | None) -> int:
    if seconds is None:
        return -1
    if not seconds > 0:
        raise ValueError(f"expected a timeout above 0 seconds, or None, got {seconds}")
    return math.ceil(min(seconds * 1000, _LONGEST_MS))


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self.handles: dict[object, Any] = {}
        raised: list[BaseException] = []
        self._raised = raised
        # Entering any Python function runs the signal handlers that are due. What one of them
        # raises cannot cross C, so it ends the wait and is kept for check().
        self._interrupted = ffi.callback(
            "bool(void *)",
            lambda _context: False,
            error=True,
            onerror=lambda _kind, error, _traceback: raised.append(error),
        )
        options = ffi.new("emb_options *")
        options.connect_timeout_ms = _milliseconds(endpoint.connect_timeout)
        options.timeout_ms = _milliseconds(endpoint.timeout)
        options.mapping = constant("EMB_MAPPING_", endpoint.shared_memory, "shared_memory")
        options.interrupted = self._interrupted
        if endpoint.password is not None:
            self._password = ffi.new("char[]", c_string(endpoint.password, "a password"))
            options.password = self._password

        made = ffi.new("emb_client **")
        status = lib.emb_connect(c_string(endpoint.address, "an address"), options, made)
        self.pointer = made[0]
        self.close = weakref.finalize(self, lib.emb_close, self.pointer)
        # A daemon thread may be inside a call when the interpreter exits.
        self.close.atexit = False
        try:
            self.check(status)
        except BaseException:
            self.close()
            raise

    def check(self, status: int) -> None:
        """Raises what interrupted the last call, or else what its status stands for."""
        if self._raised:
            raise self._raised.pop()
        if status:
            message = ffi.string(lib.emb_message(self.pointer)).decode(errors="replace")
            raise BY_STATUS.get(status, Error)(message)

    def open(self, name: str) -> Any:
        """A new emb_table_handle, which lasts as long as the client unless it is closed."""
        made = ffi.new("emb_table_handle **")
        self.check(lib.emb_open(self.pointer, c_string(name, "a table's name"), made))
        return made[0]

    def open_again(self, name: str, dim: int) -> Any:
        """A handle that is safe to use on arrays of `dim` columns."""
        handle = self.open(name)
        if (found := lib.emb_table_dim(handle)) != dim:
            lib.emb_table_close(handle)
            raise RequestError(
                f"expected table {name!r} to have dim {dim}, as when it was opened, "
                f"got {found}: open it again"
            )
        return handle
