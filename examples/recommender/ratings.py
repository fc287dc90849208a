"""Reads a MovieLens-style CSV, and deals it out in batches."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

COLUMNS = ("userId", "movieId", "rating")


class Ratings(NamedTuple):
    users: Tensor
    movies: Tensor
    stars: Tensor

    def take(self, index: Tensor | slice) -> "Ratings":
        return Ratings(*(column[index] for column in self))

    def shuffled(self, seed: int) -> "Ratings":
        generator = torch.Generator().manual_seed(seed)
        return self.take(torch.randperm(len(self.stars), generator=generator))

    def batches(self, size: int, seed: int) -> Iterator["Ratings"]:
        """Full ones only, so that ranks can share each evenly."""
        shuffled = self.shuffled(seed)
        for start in range(0, len(self.stars) - size + 1, size):
            yield shuffled.take(slice(start, start + size))


def _parse(user: str, movie: str, stars: str) -> tuple[int, int, float]:
    row = int(user), int(movie), float(stars)
    if not math.isfinite(row[2]) or not all(-(2**63) <= one < 2**63 for one in row[:2]):
        raise ValueError(f"expected two int64 ids and a finite rating, got {row}")
    return row


def read(path: Path) -> Ratings:
    """Raises ValueError, with the line, for anything else. Other columns are ignored."""
    with path.open(newline="", encoding="utf-8-sig", errors="replace") as file:
        lines = csv.reader(file, strict=True)
        filled = (fields for fields in lines if "".join(fields).strip())
        try:
            header = [name.strip() for name in next(filled, [])]
            if any(header.count(name) != 1 for name in COLUMNS):
                got = ",".join(header)[:80]
                raise ValueError(f"expected a UTF-8 header with {','.join(COLUMNS)}, got {got!r}")
            places = [header.index(name) for name in COLUMNS]
            rows = []
            for fields in filled:
                if len(fields) != len(header):
                    raise ValueError(f"expected {len(header)} fields, got {len(fields)}")
                rows.append(_parse(*(fields[place] for place in places)))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"{path}, line {lines.line_num}: {error}") from None
    return Ratings(*(torch.tensor([row[column] for row in rows]) for column in range(3)))
