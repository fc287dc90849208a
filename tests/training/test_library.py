"""libembstore's training calls."""

import pytest

from client.rig import cases_of, route, run_case


@pytest.mark.parametrize("path", ["tcp", "unix", "shared"])
@pytest.mark.parametrize("case", cases_of("training"))
def test_call(server, case, path):
    run_case("training", case, *route(server, path))
