"""An exception for each of libembstore's statuses."""

from ._library import lib


class Error(Exception):
    """What the server or the connection to it reported."""


class RequestError(Error, ValueError):
    """The request was wrong, and changed nothing."""


class NoTableError(Error, LookupError):
    """No table has that name."""


class OutOfMemoryError(Error):
    """There is too little memory. Nothing changed."""


class AuthenticationError(Error):
    """The password is missing or wrong."""


class ReadOnlyError(Error):
    """The password allows only reads."""


class DiskError(Error):
    """The server cannot write to its disk, so it refuses writes."""


class LoadingError(Error):
    """The server is still reading its data."""


class ResyncError(Error):
    """A cursor of the change feed no longer holds. Start again, with a new copy."""


class ConnectionFailedError(Error, ConnectionError):
    """The server cannot be reached. A write was applied once or not at all."""


class TimedOutError(Error, TimeoutError):
    """The server did not answer in time. A write was applied once or not at all."""


BY_STATUS: dict[int, type[Error]] = {
    lib.EMB_ERR: RequestError,
    lib.EMB_NOTABLE: NoTableError,
    lib.EMB_OOM: OutOfMemoryError,
    lib.EMB_NOAUTH: AuthenticationError,
    lib.EMB_NOPERM: ReadOnlyError,
    lib.EMB_MISCONF: DiskError,
    lib.EMB_LOADING: LoadingError,
    lib.EMB_RESYNC: ResyncError,
    lib.EMB_IO: ConnectionFailedError,
    lib.EMB_TIMEOUT: TimedOutError,
}


def error_of_reply(text: str) -> Error:
    """For an error within an array, which comes as the server wrote it: a code, then a message."""
    code, _, message = text.partition(" ")
    kind = BY_STATUS.get(getattr(lib, f"EMB_{code}", lib.EMB_OK))
    return kind(message) if kind else RequestError(text)
