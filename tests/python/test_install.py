"""pip installs a package that works by itself, outside the checkout."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from support.build import SOURCE, run

# Optimizing would only make these builds slower.
BUILDING = {"CFLAGS": "-O0", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
BUILD_TIMEOUT_S = 600

# What every manylinux system has.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so")

USE = """
import importlib.util, embstore
assert not importlib.util.find_spec("torch")
with embstore.serve("data") as store:
    table = store.create("items", dim=2, init="zeros")
    table.merge([7, 7], [[1, 2], [3, 4]])
    print(table.get(7).tolist(), store.is_mapped)
"""


@pytest.fixture(autouse=True)
def no_checkout(package_for_children, monkeypatch, tmp_path):
    for name in ("PYTHONPATH", "EMBSTORE_BUILD", "LD_LIBRARY_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def repository(tmp_path):
    """The files as they are now, committed or not."""
    copy = tmp_path / "repository"
    names = ("build", "autom4te.cache", "__pycache__", ".*", "embstore-data")
    shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns(*names))
    shutil.copy(SOURCE / ".gitignore", copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *author, *words, cwd=copy)
    return copy


def pip(*words):
    run("venv/bin/pip", *words, env=BUILDING, timeout=BUILD_TIMEOUT_S)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_brings_all_that_it_needs(repository, tmp_path, source):
    run(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        # What an earlier build in the checkout left must not be taken for up to date.
        (repository / "src/base/error.lo").write_text("stale")
        pip("wheel", "--no-deps", repository)
        pip("install", *tmp_path.glob("embstore-*-py3-none-manylinux*.whl"))
    else:
        pip("install", "--no-cache-dir", f"git+{repository.as_uri()}")
    shutil.rmtree(repository)

    assert run("venv/bin/python", "-c", USE).stdout == "[4.0, 6.0] True\n"
    assert "items" in run("venv/bin/embstore", "inspect", "data").stdout
    assert "embstore" in run("venv/bin/embstore-server", "--version").stdout

    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    assert (site / "embstore/py.typed").exists()
    listing = run("ldd", *(p for p in site.glob("embstore/native/*") if p.suffix != ".h")).stdout
    loaded = re.findall(r"(\S+) => (\S+)", listing)
    carried = {Path(path).resolve() for name, path in loaded if not SYSTEM.match(name)}
    assert all(path.is_relative_to(site) for path in carried), listing
    libraries = [path.name for path in carried if path.parent.name == "embstore.libs"]
    assert any("jemalloc" in name for name in libraries)
    for name in libraries:
        (notice,) = site.glob(f"embstore-*/licenses/{re.sub(r'-[0-9a-f]{8}', '', name)}.txt")
        assert "copyright" in notice.read_text().lower()
