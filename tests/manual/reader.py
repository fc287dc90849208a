"""Does what a page's examples say, in order, in one folder and against servers of its own."""

import io
import re
import shlex
from contextlib import redirect_stdout

from support.build import run

REDIS_CLI = "redis-cli -p 7379"
PROMPT = re.compile(r"(?m)^(\$|(?:127\.0\.0\.1:7379)?>) (.*)\n")

# Examples may name HOST:7379, port 7379 and CLUSTER_NODE, which become addresses of our own.
CLUSTER_NODE = "10.0.0.1:6379"
ADDRESS = re.compile(rf"{re.escape(CLUSTER_NODE)}|(?:([\w.]+):)?\b7379\b")
# These would reach a port where somebody else's server may listen.
ELSEWHERE = re.compile(r"\b6379\b|redis-cli(?! -p)|connect\(\)|Redis\((?!port=)|scripts/run")
TOOL_WITH_DEFAULT_ADDRESS = re.compile(r"\bembstore (?!inspect|salvage|sync)[a-z]+\b(?!.* --url )")


class Reader:
    """`names` are Python's globals. A C example without `main` goes in `c_frame`, at EXAMPLE."""

    def __init__(self, folder, new_server, start_cluster):
        self.folder = folder
        self.names = {}
        self.c_frame = None
        self._new_server = new_server
        self._start_cluster = start_cluster
        self._servers = {}
        self._cluster = None

    def server(self, host="127.0.0.1"):
        """The server that the page calls by that name. The local one is on ./embstore-data."""
        if host not in self._servers:
            data = "embstore-data" if host == "127.0.0.1" else f"{host}.data"
            self._servers[host] = self._start("--dir", data)
        return self._servers[host]

    def _start(self, *flags):
        server = self._new_server(*flags, "--port", "auto")
        server.root = self.folder
        return server.start()

    def _own_address(self, match):
        if match[0] == CLUSTER_NODE:
            self._cluster = self._cluster or self._start_cluster()
            return self._cluster.address
        return self.server(match[1]).address if match[1] else str(self.server().port)

    def _localize(self, text):
        assert not ELSEWHERE.search(text.replace(CLUSTER_NODE, "")), "it names no server of ours"
        return ADDRESS.sub(self._own_address, text)

    def _serve(self, flags):
        """Without a folder of its own, the new server takes the place of the local one."""
        if "--dir" in flags:
            self._start(*flags)
            return
        if running := self._servers.get("127.0.0.1"):
            running.stop()
        self._servers["127.0.0.1"] = self._start("--dir", "embstore-data", *flags)

    def _command(self, line):
        line = line.replace("/run/embstore/", "")
        if "embstore-server" in line:
            program, *flags = shlex.split(line, comments=True)
            assert program == "embstore-server"
            self._serve(flags)
            return ""
        line = TOOL_WITH_DEFAULT_ADDRESS.sub(r"\g<0> --url 127.0.0.1:7379", line)
        return run("bash", "-euo", "pipefail", "-c", self._localize(line), input="").stdout

    def sh(self, text):
        """Each command must succeed."""
        for line in text.replace("\\\n", "").splitlines():
            self._command(line)

    def console(self, text):
        """Each command, at the shell's prompt or redis-cli's, must print what follows it."""
        before, *parts = PROMPT.split(text)
        assert not before, "a session begins with a prompt"
        for prompt, line, shown in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            command = line if prompt == "$" else f"{REDIS_CLI} <<<{shlex.quote(line)}"
            # It formats replies like this only for a terminal.
            printed = self._command(command.replace(REDIS_CLI, f"{REDIS_CLI} --no-raw"))
            assert printed == shown, f"{line}\nprinted\n{printed}and not\n{shown}"

    def python(self, text):
        """A comment after a print is what it must print."""
        with redirect_stdout(io.StringIO()) as printed:
            exec(self._localize(text), self.names)
        if shown := re.findall(r"(?m)^ *print\(.*\)  # (.*)$", text):
            assert printed.getvalue().splitlines() == shown, printed.getvalue()

    def c(self, text):
        """It becomes app.c, which must build without a warning, and succeed."""
        whole = text if "int main(" in text else self.c_frame.replace("EXAMPLE", text)
        (self.folder / "app.c").write_text(self._localize(whole))
        self.sh("cc -Wall -Werror app.c $(pkg-config --cflags --libs embstore) && ./a.out")
