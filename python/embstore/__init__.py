"""The Python client of embstore: NumPy arrays in and out, over libembstore.

with embstore.serve() as store:
    users = store.create("users", dim=64)
    rows = users.get([7, 8, 9])
"""

from ._errors import (
    AuthenticationError,
    ConnectionFailedError,
    DiskError,
    Error,
    LoadingError,
    NoTableError,
    OutOfMemoryError,
    ReadOnlyError,
    RequestError,
    ResyncError,
    TimedOutError,
)
from ._queries import Predictor
from ._serve import serve
from ._store import Store, connect
from ._table import Table

__all__ = [
    "AuthenticationError",
    "ConnectionFailedError",
    "DiskError",
    "Error",
    "LoadingError",
    "NoTableError",
    "OutOfMemoryError",
    "Predictor",
    "ReadOnlyError",
    "RequestError",
    "ResyncError",
    "Store",
    "Table",
    "TimedOutError",
    "connect",
    "serve",
]
