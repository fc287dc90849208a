"""A server's disk, made to fail, stall or lose power by tests/persistence/disk_shim.c."""

import ctypes
import errno
import functools
import mmap
import os
import shutil

from support.build import BUILD

SHIM = BUILD / "tests/persistence/.libs/disk_shim.so"
CALLS = ["write", "sync", "reserve", "rename", "mkdir", "open", "truncate", "remove", "read"]
COUNT, FAIL, KILL, HOLD = range(4)
SECTOR = 512


class Control(ctypes.Structure):
    _fields_ = [
        *[(name, ctypes.c_int64) for name in ["calls", "action", "first", "last", "error"]],
        ("matched", ctypes.c_int64),
        ("keeps_durable", ctypes.c_int64),
        ("path_part", ctypes.c_char * 64),
    ]


class Disk:
    """Attaches to a server that is not running yet. With `power_cuts`, it notes what is synced."""

    def __init__(self, server, power_cuts=False):
        self.server = server
        self.home = server.root / "disk"
        self.home.mkdir()
        with (self.home / "control").open("w+b") as file:
            file.truncate(ctypes.sizeof(Control))
            self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))
        self.control.keeps_durable = power_cuts
        server.dir = server.dir.resolve()
        server.env = {
            "LD_PRELOAD": str(SHIM),
            "SHIM_DATA": str(server.dir),
            "SHIM_HOME": str(self.home),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    @property
    def matched(self):
        """How many calls have matched the latest rule."""
        return self.control.matched

    def rule(self, action, *calls, path="", only=None, error=errno.EIO):
        """Acts on the calls whose path holds `path`: on them all, or `only` on the nth."""
        control = self.control
        control.calls = 0
        control.matched, control.error, control.path_part = 0, error, path.encode()
        control.first, control.last = (only, only) if only else (1, 2**62)
        control.action = action
        control.calls = sum(1 << CALLS.index(call) for call in calls or CALLS)

    def fill(self):
        self.rule(FAIL, "reserve", "mkdir", error=errno.ENOSPC)

    def mend(self):
        """Ends the rule, and lets the calls that it holds go on."""
        self.control.calls = 0
        self.control.action = COUNT

    def synced(self, path):
        """What a file held at its last sync."""
        kept = self.home.glob(f"f{path.stat().st_ino}-*")
        return max(kept, key=lambda copy: copy.stat().st_mtime_ns).read_bytes()

    def cut_power(self, random=None):
        """Leaves the dead server's folder with what was synced, and any of the rest at `random`."""
        self.mend()
        image = self.server.root / "image"
        root = self.home / "root"
        self._rebuild_folder(self.server.dir, root if root.exists() else None, image, random)
        self.wipe()
        image.rename(self.server.dir)
        self._note_all_durable(self.server.dir, root)

    def wipe(self):
        """Removes the dead server's folder."""
        shutil.rmtree(self.server.dir)
        for kept in self.home.iterdir():
            if kept.name != "control":
                kept.unlink()

    def _rebuild_folder(self, live, kept, out, random):
        out.mkdir(mode=0o700)
        lines = kept.read_text().splitlines() if kept and kept.exists() else []
        durable = {name: self.home / identity for identity, name in map(str.split, lines)}
        present = {path.name: path for path in live.iterdir()} if live else {}
        for name in sorted(durable.keys() | present.keys()):
            old, new = durable.get(name), present.get(name)
            if name.endswith(".sock"):
                continue
            if not (old and new and old.name == identity_of(new)):
                # The name has changed since the folder's last sync, so either version may last.
                takes_new = random and random.random() < 0.5
                old, new = (new and self.home / identity_of(new), new) if takes_new else (old, None)
            if old and old.name.startswith("d"):
                self._rebuild_folder(new, old, out / name, random)
            elif old:
                synced = old.read_bytes() if old.exists() else b""
                written = new.read_bytes() if new and random else synced
                (out / name).write_bytes(mix_sectors(synced, written, random))

    def _note_all_durable(self, path, link=None):
        kept = self.home / identity_of(path)
        if path.is_file():
            shutil.copyfile(path, kept)
            return
        kept.write_text("".join(f"{identity_of(part)} {part.name}\n" for part in path.iterdir()))
        for part in path.iterdir():
            self._note_all_durable(part)
        if link:
            link.symlink_to(kept.name)


def identity_of(path):
    """As the shim spells it. Python has no call for a file's time of birth on Linux."""
    out = ctypes.create_string_buffer(64)
    at_cwd = -100
    _shim().identify(at_cwd, bytes(path), out)
    return out.value.decode()


@functools.cache
def _shim():
    return ctypes.CDLL(str(SHIM))


def mix_sectors(synced, written, random):
    if synced == written:
        return synced
    size = random.choice([len(written), random.randint(*sorted([len(synced), len(written)]))])
    share_kept = random.choice([0.5, 0.95, 1])
    old, new = synced.ljust(size, b"\0"), written.ljust(size, b"\0")
    sectors = (
        (new if random.random() < share_kept else old)[at : at + SECTOR]
        for at in range(0, size, SECTOR)
    )
    return b"".join(sectors)[:size]
