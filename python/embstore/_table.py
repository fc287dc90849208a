"""A table: the calls of its bases, and those on the table as a whole."""

import re
from typing import Any

from ._library import c_string, lib
from ._queries import Search
from ._rows import Rows
from ._serving import Feed
from ._training import Training
from ._words import option_words


def _info_value(value: bytes | int) -> str | int | float:
    if isinstance(value, int):
        return value
    return float(value) if re.fullmatch(rb"-?\d[\d.e+-]*", value) else value.decode()


class Table(Rows, Training, Search, Feed):
    """A table of a store. Its methods are the EMB commands in lower case."""

    def info(self) -> dict[str, Any]:
        """The table's options and counters, as EMB.INFO names them."""
        reply = self.store.command("EMB.INFO", self.name)
        pairs = zip(reply[::2], reply[1::2], strict=True)
        return {key.decode(): _info_value(value) for key, value in pairs}

    def alter(self, **options: object) -> None:
        """Changes options, such as lr=0.001."""
        words = c_string(" ".join(option_words(options)), "options")
        self.store._call(lib.emb_alter, c_string(self.name, "a table's name"), words)
