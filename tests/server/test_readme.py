"""The README's session at redis-cli gives the replies that it shows."""

import re

from support.build import SOURCE, run


def test_the_first_screen_works(server):
    session = re.search(r"```console\n(.*?)```", (SOURCE / "README.md").read_text(), re.DOTALL)[1]
    exchanges = session.split("127.0.0.1:7379> ")[1:]
    assert len(exchanges) > 3
    for exchange in exchanges:
        command, reply = exchange.split("\n", 1)
        assert run("redis-cli", "--no-raw", "-p", server.port, *command.split()).stdout == reply
