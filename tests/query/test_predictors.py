"""Stored programs: keeping them, running them and training through them."""

import numpy as np
import pytest
import torch
from redis import ResponseError
from redis.exceptions import NoPermissionError

from support.programs import run, train
from support.table import Table, as_dict
from support.threads import meanwhile, together

FACTORS = "score = dot(users[u], items[i]); miss = score - r; loss = mean(miss * miss)"
TOWERS = """
    both = concat(users[u], items[i], axis=-1);
    hidden = relu(both @ w1[[0,1,2,3,4,5,6,7]] + b1[0]);
    score = sigmoid(dot(hidden, w2[0]));
"""
BATCH = {"u": [1, 2, 1], "i": [5, 5, 6], "r": [1.0, 2.0, 3.0]}


def prepare(client, name, program):
    assert client.execute_command("EMB.PREPARE", name, program) == b"OK"


def listed(client):
    return client.execute_command("EMB.PREDICTOR", "LIST")


@pytest.fixture
def factors(client):
    tables = [Table.create(client, name, 4, "OPTIMIZER", "ADAM") for name in ("users", "items")]
    prepare(client, "mf", FACTORS)
    return tables


def state_of(tables):
    return [(table.contents(), table.info()["step"]) for table in tables]


def test_predictors_are_listed_described_replaced_and_dropped(client, factors):
    prepare(client, "b", "one = 1; two = 2; x")
    assert listed(client) == [b"b", b"mf"]
    assert as_dict(client.execute_command("EMB.PREDICTOR", "DESCRIBE", "mf")) == {
        "inputs": [b"u", b"i", b"r"],
        "outputs": [b"loss"],
        "tables": [b"users", b"items"],
        "program": FACTORS.encode(),
    }
    reply = as_dict(client.execute_command("EMB.RUN", "b", "x", "[3]"))
    assert reply == {"one": b"1", "two": b"2", "result": b"[3]"}
    prepare(client, "b", "y = 7")
    assert run(client, "b") == {"y": 7}
    assert [client.execute_command("EMB.PREDICTOR", "DROP", "b") for _ in range(2)] == [1, 0]
    with pytest.raises(ResponseError, match="no predictor is named 'b'"):
        run(client, "b")


def test_predictors_are_no_tables(client, factors):
    assert client.execute_command("EMB.LIST") == [b"items", b"users"]
    assert client.dbsize() == 2


def test_a_refused_program_leaves_the_old_one(client):
    prepare(client, "p", "y = 1")
    for name, program, message in [
        ("p", "y = 1 +", "position 8"),
        ("p", "absent[1]", "no table is named 'absent'"),
        ("p", "1" + " " * 16000, "at most 16000 bytes"),
        ("p", "1 # \0", "NUL"),
        ("", "1", "1 to 255 bytes"),
    ]:
        with pytest.raises(ResponseError, match=message):
            prepare(client, name, program)
    assert run(client, "p") == {"y": 1}


def test_the_number_of_predictors_is_bounded(client):
    for number in range(1024):
        prepare(client, f"p{number}", "1")
    with pytest.raises(ResponseError, match="at most 1024 predictors"):
        prepare(client, "another", "1")
    prepare(client, "p0", "2")
    assert len(listed(client)) == 1024


def test_predictors_come_back_from_the_snapshot_and_the_log(server, client):
    longest = "n" * 255, "y = 3" + " " * 15995
    for name, program in [("saved", "y = 1"), ("dropped", "y = 0"), longest]:
        prepare(client, name, program)
    client.save()
    prepare(client, "logged", "y = 2")
    client.execute_command("EMB.PREDICTOR", "DROP", "dropped")
    server.kill()
    client = server.start().client()
    assert [run(client, name)["y"] for name in listed(client)] == [2, 3, 1]


def test_a_reader_runs_predictors_but_changes_nothing(start_server):
    server = start_server("--requirepass", "all", "--readonlypass", "read")
    prepare(server.client(password="all"), "p", "loss = 1")
    reader = server.client(password="read")
    assert run(reader, "p") == {"loss": 1}
    for words in [["EMB.PREPARE", "p", "2"], ["EMB.PREDICTOR", "DROP", "p"], ["EMB.TRAIN", "p"]]:
        with pytest.raises(NoPermissionError):
            reader.execute_command(*words)


def test_a_run_gives_the_statements_asked_for_and_needs_only_their_inputs(client, factors):
    users, items = factors
    expected = items.peek([5, 6]) @ users.peek([1])[0]
    [score] = run(client, "mf", "OUTPUT", "score", "AS", "f16", u=1, i=[5, 6]).values()
    assert score.dtype == np.float16
    np.testing.assert_allclose(score, expected, 2e-3)
    assert list(run(client, "mf", "OUTPUT", "loss,score", **BATCH)) == ["loss", "score"]
    with pytest.raises(ResponseError, match=r"\(score, miss, loss\), got 'nope'"):
        run(client, "mf", "OUTPUT", "nope")


@pytest.mark.concurrent
def test_a_program_never_sees_half_of_a_swap(server, client):
    for name, value in [("a", 1), ("b", 1), ("next_a", 2), ("next_b", 2)]:
        Table.create(client, name, 1, "INIT", "CONSTANT", value)
    prepare(client, "p", "y = a[0] - b[0]")

    swapper = server.client()

    def swap():
        renames = swapper.pipeline()
        for name in "ab":
            for old, new in [(name, "x"), (f"next_{name}", name), ("x", f"next_{name}")]:
                renames.execute_command("EMB.RENAME", old, new)
        renames.execute()

    with meanwhile(swap):
        assert all(run(client, "p")["y"] == 0 for _ in range(1000))


OPTIMIZERS = {
    "SGD": lambda weights: torch.optim.SGD(weights, 0.05),
    "ADAGRAD": lambda weights: torch.optim.Adagrad(weights, 0.05),
    "ADAM": lambda weights: torch.optim.SparseAdam(weights, 0.05),
}


@pytest.mark.filterwarnings("ignore:Sparse invariant")
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_100_steps_of_two_towers_and_an_mlp_equal_pytorchs(client, rng, optimizer):
    shapes = {"users": (20, 4), "items": (30, 4), "w1": (8, 6), "b1": (1, 6), "w2": (1, 6)}
    options = "OPTIMIZER", optimizer, "LR", 0.05, "INIT", "NORMAL", 0, 0.5
    tables = {name: Table.create(client, name, dim, *options) for name, (_, dim) in shapes.items()}
    weights = {
        name: torch.tensor(tables[name].peek(range(count)), requires_grad=True)
        for name, (count, _) in shapes.items()
    }
    stepper = OPTIMIZERS[optimizer](list(weights.values()))
    prepare(
        client,
        "towers",
        TOWERS + "cost = -mean(y * log(score) + (1 - y) * log(1 - score));"
        "loss = cost + 0.01 * mean(dot(items[i], items[j]))",
    )

    def rows(name, ids):
        return torch.nn.functional.embedding(torch.tensor(ids), weights[name], sparse=True)

    for _ in range(100):
        u, i, j = rng.integers(20, size=16), rng.integers(30, size=16), rng.integers(30, size=16)
        y = rng.random(16, np.float32)
        both = torch.cat([rows("users", u), rows("items", i)], -1)
        hidden = torch.relu(both @ rows("w1", range(8)) + rows("b1", [0]))
        score = torch.sigmoid((hidden * rows("w2", [0])).sum(-1))
        loss = torch.nn.functional.binary_cross_entropy(score, torch.tensor(y))
        loss = loss + 0.01 * (rows("items", i) * rows("items", j)).sum(-1).mean()
        stepper.zero_grad()
        loss.backward()
        stepper.step()
        assert train(client, "towers", u=u, i=i, j=j, y=y) == pytest.approx(loss.item(), rel=1e-4)
    for name, (count, _) in shapes.items():
        np.testing.assert_allclose(tables[name].peek(range(count)), weights[name].detach(), 0, 1e-3)
        assert int(tables[name].info()["step"]) == 100


def test_a_resend_gets_the_first_loss_and_changes_nothing_also_after_a_crash(
    server, client, factors
):
    first = train(client, "mf", "ONCE", "w", 1, **BATCH)
    assert train(client, "mf", **BATCH) < first
    before = state_of(factors)
    assert train(client, "mf", "ONCE", "w", 1, **BATCH) == first
    with pytest.raises(ResponseError, match="another payload"):
        train(client, "mf", "ONCE", "w", 1, **BATCH | {"r": 0})
    server.kill()
    client = server.start().client()
    assert train(client, "mf", "ONCE", "w", 1, **BATCH) == first
    assert state_of(table.via(client) for table in factors) == before


@pytest.mark.parametrize("ids", [[], [3], [*range(100)]], ids=len)
def test_a_step_on_as_many_tables_as_may_be_comes_back_from_the_log(server, client, ids):
    options = ("INIT", "ZEROS", "OPTIMIZER", "SGD", "LR", 1)
    tables = [Table.create(client, f"t{n}", 1 + n % 5, *options) for n in range(128)]
    prepare(client, "all", "loss = " + " + ".join(f"{n} * sum(t{n}[i])" for n in range(128)))
    client.execute_command("EMB.TRAIN", "all", "i", str(ids))
    client.execute_command("EMB.TRAIN", "all", "i", str([*ids, -1]))
    server.kill()
    client = server.start().client()
    for n, table in enumerate(tables):
        expected = [[value] * (1 + n % 5) for value in [-2 * n] * len(ids) + [-n]]
        np.testing.assert_array_equal(table.via(client).peek([*ids, -1]), expected)


def test_a_refused_step_changes_no_table(client, factors):
    Table.create(client, "zeros", 4, "INIT", "ZEROS")
    Table.create(client, "packed", 4, dtype="q8")
    for program, message in [
        ("loss = sum(users[1] + sqrt(zeros[1]))", "pushing the gradients"),
        ("loss = sum(users[1] / zeros[1])", "a finite loss"),
        ("loss = dot(users[1], packed[1])", "q8 table cannot be trained"),
        ("loss = users[1]", r"a single value, got the shape \[4\]"),
        ("loss = 1.5", "depend on a table"),
        ("y = sum(users[1])", "loss = "),
    ]:
        prepare(client, "bad", program)
        with pytest.raises(ResponseError, match=message):
            train(client, "bad")
    assert [(table.count(), int(table.info()["step"])) for table in factors] == [(0, 0)] * 2


@pytest.mark.concurrent
def test_steps_that_name_their_tables_in_opposite_orders_all_count(server, client):
    tables = [Table.create(client, name, 1, "INIT", "ZEROS", "LR", 1) for name in "ab"]
    prepare(client, "ab", "loss = sum(a[0] + b[0])")
    prepare(client, "ba", "loss = sum(b[0] + a[0])")

    def trainer(name):
        own = server.client()
        return [train(own, name) for _ in range(300)]

    together(trainer, ["ab", "ba"])
    assert [table.peek([0]).item() for table in tables] == [-600, -600]


def test_no_command_on_tables_can_damage_the_predictors(raw, table):
    assert raw.call("EMB.PREPARE", "p", "x + 1") == "OK"
    shelf = "\x1fpredictors"
    for command in [("DROP", shelf), ("RENAME", "t", shelf, "REPLACE"), ("DEL", shelf, 0)]:
        assert "reserved" in raw.error(f"EMB.{command[0]}", *command[1:])
    assert raw.call("EMB.PREDICTOR", "LIST") == [b"p"]
