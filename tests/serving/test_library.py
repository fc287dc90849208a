"""libembstore's calls for serving. The checks are in tests/client/serving.c."""

import pytest

from client.rig import cases_of, route, run_case


@pytest.mark.parametrize("path", ["tcp", "unix", "shared"])
@pytest.mark.parametrize("case", cases_of("serving"))
def test_call(server, case, path):
    run_case("serving", case, *route(server, path))
