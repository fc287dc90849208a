"""libembstore's calls for searches, expressions and predictors."""

import pytest

from client.rig import cases_of, route, run_case


@pytest.mark.parametrize("path", ["tcp", "unix", "shared"])
@pytest.mark.parametrize("case", cases_of("queries"))
def test_call(server, case, path):
    run_case("queries", case, *route(server, path))
