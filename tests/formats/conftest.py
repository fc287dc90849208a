import pytest

from support.tool import Tool


@pytest.fixture
def tool(server, tmp_path):
    return Tool(server, tmp_path)


@pytest.fixture
def other_tool(start_server, tmp_path):
    """The same folder, and a second server."""
    return Tool(start_server(), tmp_path)
