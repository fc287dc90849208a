"""The build backend: hatchling's wheel, plus the library, the programs and all that they load.

auditwheel decides which shared libraries travel along. The system's packages give their notices.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import hatchling.build
from hatchling.build import build_editable, build_sdist, get_requires_for_build_editable

__all__ = ["build_editable", "build_sdist", "build_wheel", "get_requires_for_build_editable"]


def _run(*command: object, cwd: Path | None = None) -> str:
    words = [str(word) for word in command]
    if not shutil.which(words[0]):
        sys.exit(f"{words[0]} was not found. scripts/setup build installs what a build needs.")
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


def _compile(scratch: Path, native: Path) -> None:
    """Works on a copy, so that the checkout stays as it is, whatever it holds or is called."""
    source, prefix = scratch / "source", scratch / "prefix"
    source.mkdir()
    # Not tarfile, whose filters Debian 12's Python lacks and later Pythons ask for.
    _run("tar", "-xf", scratch / build_sdist(str(scratch)), "--strip-components=1", cwd=source)
    _run("autoreconf", "--install", cwd=source)
    flags = f"CFLAGS={os.environ.get('CFLAGS', '-O2')}", "--disable-dependency-tracking"
    _run("sh", "configure", f"--prefix={prefix}", f"--libdir={prefix}/lib", *flags, cwd=source)
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    _run("make", jobs, "install-exec", "install-pkgincludeHEADERS", cwd=source)

    shutil.copytree(prefix / "include/embstore", native)
    for built in [*prefix.glob("bin/*"), _only(prefix, "lib/libembstore.so.?")]:
        _run("patchelf", "--set-rpath", "$ORIGIN", shutil.copy(built, native))


def _notice(library: Path) -> str:
    """The licence of the package that holds a library, with the texts that it refers to."""
    if shutil.which("dpkg-query"):
        owners = _run("dpkg-query", "--search", f"*/{library.parent.name}/{library.name}")
        package = owners.partition(": ")[0]
        origin = _run("dpkg-query", "-Wf", "${source:Package} ${source:Version}", package)
        files = [Path("/usr/share/doc", package.partition(":")[0], "copyright")]
        named = re.findall(r"/usr/share/common-licenses/[\w.+-]*\w", files[0].read_text("utf-8"))
        files += sorted({Path(name) for name in named if Path(name).is_file()})
    else:
        origin = _run("rpm", "-qf", "--queryformat", "%{SOURCERPM}", library)
        files = [Path(name) for name in _run("rpm", "-qfL", library).splitlines()]
    heading = f"{library.name} was built from the source package {origin}."
    return "\n\n".join([heading, *(file.read_text("utf-8") for file in files)])


def _add_notices(tree: Path, originals: set[Path]) -> None:
    by_name = {path.name: path for path in originals}
    for copy in (tree / "embstore.libs").iterdir():
        # auditwheel puts a hash into each name.
        library = by_name[re.sub(r"-[0-9a-f]{8}(?=\.)", "", copy.name, count=1)]
        notice = _only(tree, "*.dist-info") / "licenses" / f"{library.name}.txt"
        notice.write_text(_notice(library), "utf-8")


def _unpack(wheel: Path, folder: Path) -> Path:
    _run(sys.executable, "-m", "wheel", "unpack", wheel, "--dest", folder)
    return _only(folder, "*")


def _pack(tree: Path) -> Path:
    _run(sys.executable, "-m", "wheel", "pack", tree, "--dest-dir", tree.parent)
    return _only(tree.parent, "*.whl")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        tree = _unpack(scratch / hatchling.build.build_wheel(folder), scratch / "bare")
        native = tree / "embstore/native"
        _compile(scratch, native)
        tags = _only(tree, "*.dist-info/WHEEL")
        platform = sysconfig.get_platform().replace("-", "_")
        text = tags.read_text().replace("none-any", f"none-{platform}")
        tags.write_text(text.replace("Purelib: true", "Purelib: false"))

        _run(sys.executable, "-m", "auditwheel", "repair", _pack(tree), "-w", scratch / "repaired")
        tree = _unpack(_only(scratch / "repaired", "*.whl"), scratch / "whole")
        loaded = _run("ldd", *(path for path in native.iterdir() if path.suffix != ".h"))
        _add_notices(tree, {Path(path).resolve() for path in re.findall(r"=> (/.*) \(", loaded)})
        return Path(shutil.copy(_pack(tree), wheel_directory)).name
