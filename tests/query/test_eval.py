"""EMB.EVAL: the language, its numbers, its errors and its limits."""

import subprocess

import numpy as np
import pytest
from redis import ResponseError

from support.build import SERVER, SOURCE
from support.programs import evaluate, operators
from support.table import DTYPES, FLOATS, Table, as_dict, pack
from support.threads import meanwhile


def text(client, *words):
    return client.execute_command("EMB.EVAL", *words).decode()


def test_programs_give_what_numpy_would(client):
    for program, expected in {
        "transpose([[1,2],[3,4]])": "[[1,3],[2,4]]",
        "1 + 2 * 3 - -4": "11",
        "(1 + 2) * 3 % 5": "4",
        "10 - 3 - 2": "5",
        "[7, -7] % [-3, 3]": "[-2,2]",
        "-7.5 % 2": "0.5",
        "7 / 2": "3.5",
        "1 / [0, -0.0]": "[inf,-inf]",
        "log([0, -1, 1])": "[-inf,nan,0]",
        "max([1, 0] / [1, 0] * [1, 2])": "nan",
        "9007199254740993 + 0": "9007199254740993",
        "-9223372036854775808 % -1": "0",
        "cast(1, f64) * 0.1": "0.1",
        "1e300 * 2": "2e300",
        "cast([1.9, -1.9], i8)": "[1,-1]",
        "cast([0, 0.5, 2], bool)": "[0,1,1]",
        "cast(cast(0.1, float16), f32)": "0.099975586",
        "a = [1, 2, 3, 4]; b = a[1:3]; b * a[-1]; ": "[8,12]",
        "x = [[1,2,3],[4,5,6]]; x[:, ::2]": "[[1,3],[4,6]]",
        "[[1,2,3],[4,5,6]][1, 1:]": "[5,6]",
        "[1,2,3][5:]": "[]",
        "sum([[], []], 1)": "[0,0]",
        "reshape([], [2, 0]) @ reshape([], [0, 2])": "[[0,0],[0,0]]",
        "concat([1], [2, 3], [4.5])": "[1,2,3,4.5]",
        "concat([1, 2], [[3], [4]], axis=-1)": "[[1,2,3],[1,2,4]]",
        "a = abs([1, 2]); concat(a, a)": "[1,2,1,2]",
        "translate([1, 2, 3], 1)": "[0,1,2]",
        "translate([1, 2, 3], [-1], 0.5)": "[2,3,0.5]",
        "scale([1, 2], [5])": "[1,1,1,2,2]",
        "[[1,2],[3,4]] @ [[5,6],[7,8]]": "[[19,22],[43,50]]",
        "dot([[1,2],[3,4]], [5,6])": "[17,39]",
        "mean([1, 2])": "1.5",
        "normalize([[3, 4], [0, 0], [3e30, 0]])": "[[0.6,0.8],[0,0],[1,0]]",
        "normalize([3e38, 3e38, -3e38, 3e38])": "[0.5,0.5,-0.5,0.5]",
        "a = abs([1, 2]); b = a * a; c = a + b; d = c * 2; d + d * b - c": "[6,54]",
        "\ufeff# two\r\nx = 2; # of them\r\nmul(x, x)\r\n": "4",
    }.items():
        assert text(client, program).replace("e+", "e") == expected, program


def test_mistakes_are_refused_with_their_position(client, table):
    for program, message in {
        "[[1,2,3],[4,5,6]] + [1,2]": r"position 19: add: cannot broadcast \[2,3\] with \[2\]",
        "dot(t[1], [1,2,3])": r"position 1: dot: .* got \[2\] and \[3\]",
        "[[1,2]] @ [[1,2]]": r"position 9: matmul: cannot multiply \[1,2\] by \[1,2\]",
        "reshape([1,2,3], [2,-1])": r"cannot reshape \[3\] to \[2,-1\]",
        "1 + [[1,2],[3]]": "position 5: the literal is ragged",
        "[1,[2]]": "ragged",
        "[[],1]": "ragged",
        "[1,,2]": "expected a number",
        "[1,2": "expected ']'",
        "": "position 1: expected a value, got the end",
        "1 +": "position 4: expected a value",
        "(1": r"expected '\)'",
        "1 2": "position 3: expected an operator",
        "1; 2": "only the last statement",
        "a = 1; a = 2": "already in use",
        "nope(1)": "position 1: expected an operator .* got 'nope'",
        "exp(1, 2)": "at most 1 arguments",
        "dot(1)": "dot needs its argument y",
        "sum([1], axes=0)": "sum has no parameter 'axes'",
        "sum([1], 1)": r"\[1\] has no axis 1",
        "sum([1], 0 + 0)": "expected a literal or an input",
        "max([])": "at least one value",
        "permute([[1]], [0, 0])": "each axis",
        "[1,2][::0]": "a step of 1 or more",
        "[1,2][2]": "no index 2",
        "x + 1": "position 1: input 'x' was not given",
        "blob + 1": "cannot name an input",
        "t[1.5]": "whole numbers for ids",
        "absent[1]": "no table is named 'absent'",
        "1 % 0": "position 3: remainder: an integer is divided by 0",
        "9223372036854775807 + 1": "overflows i64",
        "sum([9223372036854775807, 1])": "overflows i64",
        "cast(300, u8)": "from 0 to 255",
        "cast(0 / 0, i32)": "whole number",
        "cast(1, q8)": "q8",
    }.items():
        with pytest.raises(ResponseError, match=message):
            text(client, program)


def test_limits_are_refused_before_any_work(client):
    huge = "broadcast(1.5, [16384, 16384])"
    for program, message in {
        "1" + " " * 65536: "at most 65536 bytes",
        "(" * 65 + "1" + ")" * 65: "nesting at most 64",
        "+".join("1" * 258): "chain of at most 256",
        "+".join(["(" + "+".join("1" * 100) + ")"] * 11): "at most 2048",
        "+".join(f"x{n}" for n in range(129)): "at most 128",
        "[" * 9 + "1" + "]" * 9: "at most 8 axes",
        "broadcast(1, [65536, 65536])": "at most 268435456 elements",
        "broadcast([], [4611686018427387904, 4, 0])": "at most 268435456 elements",
        f"sum({huge} @ {huge})": "units of work|bytes of values",
        f"sum(exp(exp(exp({huge}))))": "units of work",
        f"x = abs({huge}); sum(x) + max(x)": "bytes of values",
    }.items():
        with pytest.raises(ResponseError, match=message):
            text(client, program)


def test_a_value_that_is_used_twice_is_computed_once(client):
    doublings = "".join(f"x{n + 1} = x{n} + abs(x{n});" for n in range(62))
    assert text(client, doublings, "x0", 1) == str(2**62)


def test_gather_multiply_and_sum_make_no_full_size_temporary(start_server):
    client = start_server("--maxmemory", "64mb").client()
    Table.create(client, "t", 4096, "INIT", "CONSTANT", 0.5)
    ids = np.arange(8192)  # 128 MiB of rows
    scores = evaluate(client, "sum(t[i][:, 1:] * t[0][1:], 1)", i=ids)
    assert scores.tolist() == [4095 / 4] * len(ids)


def test_inputs_come_as_people_type_them(client):
    for words, expected in [
        (["x", "[[1,", "2],", "[3,", "4]]"], "[[1,2],[3,4]]"),
        (["x", "1 2.5"], "[1,2.5]"),
        (["x", "1,2"], "[1,2]"),
        (["x", "[7,-8, 9 10,+11]"], "[7,-8,9,10,11]"),
        (["x", "[9223372036854775807,18446744073709551615,0]"], "[9223372036854775807,-1,0]"),
        (["x", "[1,2,3.5]"], "[1,2,3.5]"),
        (["x", "18446744073709551615"], "-1"),
        (["x", "blob", "uint8", "2,2", "BLOB"], "[[66,76],[79,66]]"),
        (["x", "BLOB", "u8", "[2]", "AS"], "[65,83]"),
        (["x", "BLOB", "f16", "[]", np.float16(0.1).tobytes()], "0.1"),
        (["x", "BLOB", "f32", "[0,3]", ""], "[]"),
    ]:
        assert text(client, "x", *words) == expected
    assert client.execute_command("EMB.EVAL", "x", "x", "[1.5]", "BLOB") == b"\0\0\xc0?"


def test_ids_of_every_length_are_read_from_a_list(client, rng):
    shifted = rng.integers(-(2**63), 2**63, 640) >> np.arange(640) % 64
    ids = [*shifted.tolist(), -(2**63), 0]
    listed = str(ids).replace(" ", "")
    assert text(client, "x", "x", listed) == listed
    for place in range(1, 18):
        for byte in "/:":
            spoilt = "[" + "1" * place + byte + "1" * (17 - place) + ",2]"
            with pytest.raises(ResponseError, match="input 'x'"):
                text(client, "x", "x", spoilt)


def test_bad_inputs_are_refused(client):
    for words, message in [
        (["y", 1], r"expected an input of the program \(x\), got 'y'"),
        (["x"], "expected a value"),
        (["x", 1, "x", 2], "given twice"),
        (["x", "nan"], "input 'x'"),
        (["x", "[1,,2]"], "expected a number"),
        (["x", "[1,2,]"], "expected a number"),
        (["x", "[18446744073709551616,1]"], "expected an id"),
        (["x", "BLOB", "f32", "[2]", "1234"], "expected 8 bytes .* got 4"),
        (["x", "BLOB", "f32", "[-1]", ""], "shape"),
        (["x", "BLOB", "f32", "[1]", np.float32("inf").tobytes()], "input 'x'"),
        (["x", "BLOB", "q8", "[1]", "123456789"], "q8"),
        (["x", "BLOB", "f32"], "a dtype, a shape and bytes"),
        (["x", "1e9", "AS", "f16"], "f16"),
    ]:
        with pytest.raises(ResponseError, match=message):
            text(client, "x", *words)


@pytest.mark.parametrize("dtype", [*DTYPES, "q8"])
def test_a_gather_reads_as_peek_does_and_creates_nothing(client, rng, dtype):
    table = Table.create(client, "dense/kernel:0 \\'", 5, dtype=dtype)
    table.dtype = "f32" if dtype == "q8" else dtype
    table.mset([1, -2], rng.integers(2, size=(2, 5)))
    ids = np.array([[1, 99], [-2, 1]], np.int32)
    got = evaluate(client, "'dense/kernel:0 \\\\\\''[i]", i=ids)
    assert got.dtype == DTYPES[table.dtype]
    assert got.shape == (2, 2, 5)
    assert got.tobytes() == table.peek(ids.ravel()).tobytes()
    assert table.count() == 2


@pytest.mark.parametrize("dtype", [*FLOATS, "q8"])
def test_rows_that_are_multiplied_in_place_give_the_bits_of_their_copies(client, rng, dtype):
    table = Table.create(client, "t", 37, dtype=dtype)
    table.dtype = "f32" if dtype == "q8" else dtype
    table.mset(range(4000), rng.normal(size=(4000, 37)))
    ids = rng.integers(5000, size=20011)  # a fifth are missing
    rows = table.peek(ids)
    for shape in [37, rows.shape]:
        y = rng.normal(size=shape).astype(np.float32)
        expected = evaluate(client, "dot(x, y)", x=rows, y=y)
        np.testing.assert_allclose(expected, (rows.astype(np.float64) * y).sum(1), 0, 1e-4)
        for program in ["dot(t[i], y)", "dot(y, t[i])"]:
            assert evaluate(client, program, i=ids, y=y).tobytes() == expected.tobytes()


@pytest.mark.concurrent
def test_rows_that_are_multiplied_in_place_are_never_torn(server, client):
    dim, ids = 2048, np.arange(64)
    table = Table.create(client, "t", dim, "INIT", "CONSTANT", 1)
    writer = table.via(server.client())
    signs = [pack(np.full((len(ids), dim), sign), "f32") for sign in (-1, 1)]

    def write():
        for rows in signs:
            writer.call("MSET", "BLOB", pack(ids), rows)
        writer.delete(ids[::2])

    with meanwhile(write):
        for _ in range(100):
            scores = evaluate(client, "dot(t[i], y)", i=np.tile(ids, 64), y=np.ones(dim, "f4"))
            assert set(np.abs(scores)) == {dim}


def test_every_nan_has_the_same_bits(client):
    got = evaluate(client, "a = 0 / [0, 0]; concat(a, -a, log([-1]) + a, a + log([-1]))")
    assert got.tobytes() == np.full(8, np.nan, np.float32).tobytes()


def test_ids_can_come_from_a_table(client, table):
    table.mset([5, 6], [[1, 2], [10, 20]])
    Table.create(client, "history", 3, dtype="i64").mset([1], [[5, 6, 6]])
    assert text(client, "sum(t[history[1]], 0)") == "[21,42]"


def test_a_missing_row_without_an_initializer_is_an_error(client):
    Table.create(client, "t", 2, "INIT", "NONE")
    with pytest.raises(ResponseError, match=r"position 5: .*'t'.* id 7 is missing"):
        text(client, "1 + t[7]", "BLOB")
    with pytest.raises(ResponseError, match=r"position 5: .*'t'.* id 7 is missing"):
        text(client, "dot(t[7], [1.5, 2])")
    assert client.ping()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_series_are_good_to_a_few_units_in_the_last_place(client, rng, dtype):
    info = np.finfo(dtype)
    sizes = np.exp(rng.uniform(np.log(info.smallest_subnormal), np.log(info.max) - 1, 20000))
    spread = [rng.normal(size=20000) * reach for reach in (1e-5, 1, 10, np.log(info.max))]
    signed = np.concatenate([*spread, sizes, -sizes, [0]]).astype(dtype)
    positive = np.concatenate([sizes, 1 + spread[0], abs(spread[1])]).astype(dtype)
    for name, function, x in [
        ("exp", np.exp, signed),
        ("tanh", np.tanh, signed),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x)), signed),
        ("log", np.log, positive),
    ]:
        with np.errstate(all="ignore"):
            expected = function(x.astype(np.longdouble)).astype(dtype)
        got = evaluate(client, f"{name}(x)", x=x)
        np.testing.assert_allclose(got, expected, 4 * info.eps, 2 * info.smallest_subnormal)


def test_a_long_sum_loses_no_digits_on_the_way(client):
    assert evaluate(client, "mean(broadcast(0.1, [30000000]))") == pytest.approx(0.1, rel=1e-5)


def test_a_profile_names_the_operators_that_ran(client, table):
    value, times = client.execute_command("EMB.EVAL", "sigmoid(dot(t[1], t[2]))", "PROFILE")
    assert value == b"0.5"
    assert set(as_dict(times)) == {"table[ids]", "dot", "sigmoid"}


def test_help_and_the_reference_come_from_the_declarations(client):
    assert client.execute_command("EMB.OPERATORS", "+").startswith(b"add(x, y), x + y: ")
    reference = subprocess.check_output([SERVER, "--reference", "operators"], text=True)
    assert all(f"| `{name}" in reference for name in operators(client))
    assert reference in (SOURCE / "docs/queries.md").read_text(), "run scripts/docs"
