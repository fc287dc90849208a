"""libembstore's calls, its examples and what the library links and exports."""

import re

import pytest

from client.rig import cases_of, route, run_case
from support.build import BUILD, SOURCE, run

LIBRARY = BUILD / ".libs/libembstore.so"


@pytest.mark.parametrize("path", ["tcp", "unix", "shared"])
@pytest.mark.parametrize("case", cases_of("calls"))
def test_call(server, case, path):
    run_case("calls", case, *route(server, path))


def test_the_library_exports_its_header_and_nothing_else():
    header = "".join(path.read_text() for path in (SOURCE / "include/embstore").glob("*.h"))
    declared = re.findall(r"^\w[\w *]*?\b(emb_\w+)\(", header, re.MULTILINE)
    exported = run("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    assert {name for name in exported if not name.startswith("__")} == set(declared)


def test_the_library_needs_none_of_the_server_libraries():
    needed = run("readelf", "--dynamic", LIBRARY).stdout
    assert "libhiredis" in needed
    assert not re.search("libjemalloc|libevent", needed)


def test_both_examples_learn_and_agree_on_every_path(start_server):
    tcp, shared, plain = start_server(), start_server(), start_server()
    output = run(BUILD / "examples/trainer", tcp.address).stdout
    losses = [float(line.split()[-1]) for line in output.splitlines()]
    assert losses[0] > 0.9
    assert losses[-1] < 0.01
    assert run(BUILD / "examples/trainer", shared.unix_address).stdout == output
    assert run(BUILD / "examples/trainer_hiredis", plain.host, plain.port).stdout == output
