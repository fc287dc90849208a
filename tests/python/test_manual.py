"""The manual's Python examples run as they are written."""

import re

import numpy as np

from support.build import SOURCE


def examples(page):
    return re.findall(r"(?s)```python\n(.*?)```", (SOURCE / "docs" / page).read_text("utf-8"))


def test_the_first_example_prints_what_it_says(capsys):
    exec(examples("python.md")[0], {})
    assert capsys.readouterr().out == "3\n"


def test_redis_py_gets_the_same_rows_in_five_lines(server, store):
    (example,) = (text for text in examples("python.md") if "redis.Redis" in text)
    assert len(example.splitlines()) == 5
    names = {}
    exec(example.replace("7379", str(server.port)), names)
    np.testing.assert_array_equal(names["rows"], store.table("users").get([7, 8, 9]))


def test_the_pytorch_example_learns():
    names = {}
    exec(next(text for text in examples("python.md") if "torch" in text), names)
    with names["store"]:
        assert names["items"].info()["step"] == 100
        assert names["loss"] < 0.01
