"""Initial values are those of docs/formats.md, bit for bit, and stay so."""

import hashlib
import math

import numpy as np
import pytest
from redis import ResponseError

from support.table import DTYPES, EDGE_IDS, FLOATS, Table

f32 = np.float32
SEED, DIM = 42, 300


def splitmix(state, n):
    x = (state + (n + 1) * 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def fmix(x):
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13) * np.uint32(0xC2B2AE35)
    return x ^ x >> 16


def words(key, n):
    counters = np.arange(DIM, dtype=np.uint32) + np.uint32((key + 65536 * n) % 2**32)
    return fmix(fmix(counters) ^ np.uint32(key >> 32))


def unit(w):
    return (w.view(np.int32) >> 7 | 1).astype(f32) / f32(2**24)


def odd_polynomial(x, coefficients):
    return x * np.polyval(np.array(coefficients[::-1], f32), x * x)


def log(w):
    m, e = np.frexp((w >> 1 | 1).astype(f32))
    small = m < f32(math.sqrt(0.5))
    m, e = np.where(small, 2 * m, m), e - small
    series = odd_polynomial((m - 1) / (m + 1), [2 / n for n in (1, 3, 5, 7, 9)])
    return (e - 31).astype(f32) * f32(math.log(2)) + series


def normal(key, k):
    taylor = [(-1) ** n / math.factorial(2 * n + 1) for n in range(6)]
    sine = odd_polynomial(unit(words(key, 2 * k + 1)) * f32(math.pi / 2), taylor)
    return np.sqrt(-2 * log(words(key, 2 * k))) * sine


def draws(kind, key):
    if kind == "UNIFORM":
        return unit(words(key, 0))
    result, k = normal(key, 0), 0
    while kind == "TRUNCNORMAL" and (abs(result) > 2).any():
        k += 1
        result = np.where(abs(result) > 2, normal(key, k), result)
    return result


def least_from(bound, dtype):
    nearest = dtype(bound)
    return float(nearest if float(nearest) >= bound else np.nextafter(nearest, dtype(np.inf)))


def documented_row(kind, a, b, name, id_):
    key, dtype = splitmix(splitmix(SEED, 0), id_), DTYPES[name]
    if name not in FLOATS:
        return np.array([a + (splitmix(key, c) * (b - a + 1) >> 64) for c in range(DIM)], dtype)
    if kind == "UNIFORM":
        centre, spread, low, high = a / 2 + b / 2, b / 2 - a / 2, a, b
    else:
        reach = b * (7 if kind == "NORMAL" else 2)
        centre, spread, low, high = a, b, a - reach, a + reach
    work = np.float64 if name == "f64" else f32
    values = work(centre) + work(spread) * draws(kind, key).astype(work)
    return values.clip(least_from(low, dtype), -least_from(-high, dtype)).astype(dtype)


# Digests of what documented_row gives. Tables that people have stored depend on them.
GOLDEN = {
    ("UNIFORM", -0.05, 0.1, "f32"): "ca90ccb408670cc1",
    ("UNIFORM", -0.05, 0.1, "f16"): "aea5471cdf83da3a",
    ("UNIFORM", -0.05, 0.1, "bf16"): "5d206458665e513a",
    ("UNIFORM", -0.05, 0.1, "f64"): "1d027fc11f3f4f90",
    ("NORMAL", 0.5, 0.02, "f32"): "233ebcf8cc7c9303",
    ("NORMAL", 0.5, 0.02, "f16"): "319818f395bd16ac",
    ("NORMAL", 0.5, 0.02, "bf16"): "af2d8d615aa35d2b",
    ("NORMAL", 0.5, 0.02, "f64"): "e55be9e3889f06ac",
    ("TRUNCNORMAL", 0, 0.3, "f32"): "48e61c0f05ce1c26",
    ("TRUNCNORMAL", 0, 0.3, "f16"): "ef61e66bd2427872",
    ("TRUNCNORMAL", 0, 0.3, "bf16"): "f94c7e502a3cc3b0",
    ("TRUNCNORMAL", 0, 0.3, "f64"): "96129c89fca5a932",
    ("UNIFORM", -3, 100, "i8"): "4dfb7db8b9ae7600",
    ("UNIFORM", 0, 1, "bool"): "6bb4815eefcc919c",
    ("UNIFORM", -1000000000000000, 1000000000000000, "i64"): "c0d670145a54e57d",
}


@pytest.mark.parametrize(("case", "digest"), GOLDEN.items(), ids=str)
def test_initial_values_are_the_documented_and_frozen_ones(client, case, digest):
    *init, dtype = case
    table = Table.create(client, "t", DIM, "SEED", SEED, "INIT", *init, dtype=dtype)
    rows = table.get(EDGE_IDS)
    np.testing.assert_array_equal(rows, [documented_row(*case, id_) for id_ in EDGE_IDS])
    assert hashlib.sha256(rows.tobytes()).hexdigest()[:16] == digest


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("init", [("UNIFORM", -0.05, 0.05), ("TRUNCNORMAL", 0, 0.025)])
def test_bounds_hold_after_rounding(client, init, dtype):
    rows = Table.create(client, "t", 64, "INIT", *init, dtype=dtype).get(range(4000))
    assert 0.0497 < abs(rows.astype(float)).max() <= 0.05


@pytest.mark.parametrize(
    ("init", "dtype"),
    [
        (("NORMAL", 0, 1), "i32"),
        (("UNIFORM", 0, 1.5), "i32"),
        (("UNIFORM", 0, 256), "u8"),
        (("UNIFORM", 0, 2**53 + 1), "i64"),
        (("CONSTANT", 2**63), "i64"),
        (("NORMAL", 0, 20000), "f16"),
        (("UNIFORM", 1, -1), "f32"),
        (("NORMAL", 0, -1), "f32"),
    ],
)
def test_an_initializer_that_does_not_suit_the_dtype_is_refused(client, init, dtype):
    with pytest.raises(ResponseError, match=f"expected .*, got {init[0]} "):
        Table.create(client, "t", 4, "INIT", *init, dtype=dtype)
