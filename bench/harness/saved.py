"""A run's figures, as they are kept in a file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .report import Figure, Row, Target, keyed
from .servers import BenchError


@dataclass
class Results:
    header: str = ""
    suites: dict[str, list[Row]] = field(default_factory=dict)

    def update(self, newer: "Results") -> None:
        """A newer row takes the place of the one that measured the same."""
        self.header = newer.header or self.header
        for name, rows in newer.suites.items():
            self.suites[name] = list((keyed(self.suites.get(name, [])) | keyed(rows)).values())

    def save(self, path: Path) -> None:
        """Adds to what the file holds."""
        merged = load(path) if path.exists() else Results()
        merged.update(self)
        path.write_text(json.dumps(asdict(merged), indent=1))


def _row(saved: dict[str, Any]) -> Row:
    figures = {name: saved[name] and Figure(*saved[name]) for name in ("peer", "limit")}
    fields: dict[str, Any] = saved | figures | {"target": Target(*saved["target"])}
    return Row(**fields)


def load(path: Path) -> Results:
    try:
        saved = json.loads(path.read_bytes())
        suites = {name: list(map(_row, rows)) for name, rows in saved["suites"].items()}
        return Results(saved["header"], suites)
    except (ValueError, LookupError, TypeError) as error:
        raise BenchError(f"{path}: expected what --save writes: {error}") from error
