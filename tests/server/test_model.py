"""Any sequence of commands leaves a table equal to a dict that got the same ones."""

import itertools

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from redis import ResponseError

from support.table import DTYPES, EDGE_IDS, Table, pack

INITIAL = np.array([3, 3])
any_id = st.sampled_from(EDGE_IDS) | st.integers(0, 20)
id_lists = st.lists(any_id, min_size=1, max_size=8)
vectors = st.lists(st.integers(-100, 100), min_size=2, max_size=2)
batches = st.lists(st.tuples(any_id, vectors), min_size=1, max_size=8)


class TableModel(RuleBasedStateMachine):
    """Whole numbers keep f32 sums exact, and make i8 sums overflow often."""

    def __init__(self, client, name, dtype):
        super().__init__()
        self.table = Table.create(client, name, 2, "INIT", "CONSTANT", 3, dtype=dtype)
        self.rows = {}

    def teardown(self):
        self.table.call("DROP")

    def expected(self, ids):
        return [self.rows.get(id_, INITIAL).tolist() for id_ in ids]

    def write(self, command, batch, as_text, *options):
        ids, rows = zip(*batch, strict=True)
        if as_text:
            self.table.call(command, *[str(word) for pair in batch for word in pair], *options)
        else:
            self.table.call(command, "BLOB", pack(ids), pack(rows, self.table.dtype), *options)

    @rule(ids=id_lists)
    def get(self, ids):
        assert self.table.get(ids).tolist() == self.expected(ids)
        self.rows = dict.fromkeys(ids, INITIAL) | self.rows

    @rule(start=st.integers(0, 200), count=st.integers(1, 200))
    def get_many(self, start, count):
        self.get(range(start, start + count))

    @rule(ids=id_lists)
    def peek(self, ids):
        assert self.table.peek(ids).tolist() == self.expected(ids)
        assert self.table.exists(ids) == [id_ in self.rows for id_ in ids]

    @rule(batch=batches, as_text=st.booleans())
    def mset(self, batch, as_text):
        self.write("MSET", batch, as_text)
        self.rows |= {id_: np.array(row) for id_, row in batch}

    @rule(batch=batches, as_text=st.booleans(), scale=st.sampled_from([1, -1, 2]))
    def merge(self, batch, as_text, scale):
        merged = dict(self.rows)
        for id_, row in batch:
            merged[id_] = merged.get(id_, INITIAL) + scale * np.array(row)
        values = np.array(list(merged.values()))
        if np.array_equal(values.astype(DTYPES[self.table.dtype]), values):
            self.write("MERGE", batch, as_text, "SCALE", scale)
            self.rows = merged
        else:
            with pytest.raises(ResponseError):
                self.write("MERGE", batch, as_text, "SCALE", scale)

    @rule(batch=batches, command=st.sampled_from(["MSET", "MERGE"]))
    def write_a_wrong_width(self, batch, command):
        with pytest.raises(ResponseError):
            self.write(command, [*batch, (1, [1, 2, 3])], as_text=True)

    @rule(ids=id_lists | st.builds(range, st.integers(0, 400)))
    def delete(self, ids):
        existed = self.rows.keys() & ids
        assert self.table.delete(ids) == len(existed)
        self.rows = {id_: row for id_, row in self.rows.items() if id_ not in existed}

    @rule()
    def rename(self):
        self.table.call("RENAME", self.table.name + "'")
        self.table.name += "'"

    @invariant()
    def holds_the_same_rows(self):
        assert self.table.count() == len(self.rows)
        assert self.table.contents() == {i: pack(r, self.table.dtype) for i, r in self.rows.items()}


@pytest.mark.parametrize("dtype", ["f32", "i8"])
def test_a_table_behaves_as_a_dict(client, dtype):
    names = map(str, itertools.count())
    run_state_machine_as_test(
        lambda: TableModel(client, next(names), dtype),
        settings=settings(max_examples=25, stateful_step_count=30),
    )
