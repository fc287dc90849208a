"""`embstore import` and `embstore export`, aimed at one server."""

import subprocess

import numpy as np

from support.build import TOOL, environment, run
from support.folder import everything, open_table


class Tool:
    """Runs in `folder`, so that files can be named without it."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder

    @property
    def client(self):
        return self.server.client()

    def run(self, *words, **options):
        return run(TOOL, *words, "--url", self.server.address, cwd=self.folder, **options)

    def spawn(self, *words, **options):
        command = [str(word) for word in (TOOL, *words, "--url", self.server.address)]
        return subprocess.Popen(command, cwd=self.folder, env=environment(), **options)

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def load(self, file, *flags, table="t", **options):
        """Imports, and returns the table."""
        self.said = self.run("import", table, file, *flags, **options).stderr
        return open_table(self.client, table)

    def save(self, file, *flags, table="t"):
        """Exports, and returns the path."""
        self.said = self.run("export", table, file, *flags).stderr
        return self.folder / file

    def refuses(self, *words, **options):
        """Expects a failure that changes neither the server nor the folder. Returns the message."""
        before = everything(self.client), sorted(self.folder.rglob("*"))
        result = self.run(*words, check=False, **options)
        assert result.returncode == 1, result.stderr
        assert (everything(self.client), sorted(self.folder.rglob("*"))) == before
        return result.stderr


def by_id(ids, rows, dtype=None):
    """What Table.contents gives for these rows."""
    rows = np.asarray(rows, dtype)
    return {int(id_): row.tobytes() for id_, row in zip(ids, rows, strict=True)}
