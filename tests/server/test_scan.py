"""What a scan promises, with and without writes going on."""

from collections import Counter

import numpy as np
import pytest

from support.table import Table


@pytest.fixture
def table(client):
    """Each of its rows holds its own id."""
    table = Table.create(client, "t", 1, dtype="i64")
    table.mset(np.arange(5000), np.arange(5000))
    return table


def scan(table, count, between_pages=lambda ids: None):
    seen = Counter()
    for ids, rows in table.pages(count):
        assert np.array_equal(ids, rows.ravel())
        seen.update(ids.tolist())
        between_pages(ids)
    return seen


def test_an_empty_table_scans_to_nothing(client):
    assert Table.create(client, "empty", 1).contents() == {}


@pytest.mark.parametrize("count", [1, 100, 1_000_000])
def test_a_quiet_scan_returns_each_row_exactly_once(table, count):
    assert scan(table, count) == Counter(range(5000))


def test_count_sets_the_size_of_a_page(table):
    sizes = [len(ids) for ids, _ in table.pages(100)]
    assert max(sizes) <= 200
    assert len(sizes) <= 200


def test_a_text_scan_pairs_ids_with_vectors(table):
    seen, cursor = [], 0
    while True:
        cursor, ids, rows = table.call("SCAN", cursor)
        assert rows == [b"[%d]" % int(id_) for id_ in ids]
        seen += map(int, ids)
        if int(cursor) == 0:
            break
    assert sorted(seen) == list(range(5000))


def test_a_scan_misses_nothing_while_the_table_grows(table):
    batches = list(np.arange(5000, 205_000).reshape(40, -1))

    def grow(_):
        if batches:
            table.mset(batches[-1], batches.pop())

    assert scan(table, 100, grow).keys() >= set(range(5000))
    assert not batches


def test_a_scan_misses_nothing_while_other_rows_are_deleted(table, rng):
    doomed = np.arange(5000, 50_000)
    table.mset(doomed, doomed)
    batches = np.split(rng.permutation(doomed), 45)
    seen = scan(table, 200, lambda _: batches and table.delete(batches.pop()))
    assert seen.keys() >= set(range(5000))
    assert not batches


def test_deleting_each_page_as_it_comes_empties_the_table(table):
    assert scan(table, 50, table.delete).keys() == set(range(5000))
    assert table.count() == 0


def test_a_made_up_cursor_is_refused(raw, table, rng):
    for cursor in rng.integers(1, 2**63, 3).tolist():
        assert "start again at 0" in raw.error("EMB.SCAN", "t", cursor)


def test_a_scan_does_not_run_on_into_a_table_that_was_swapped_in(raw, client, table):
    cursor, *_ = table.call("SCAN", 0, "COUNT", 5)
    Table.create(client, "next", 1).call("RENAME", "t", "REPLACE")
    assert "start again at 0" in raw.error("EMB.SCAN", "t", cursor)


def test_bad_scan_arguments_are_refused(raw, table):
    for args in ["x", "0 COUNT 0", "0 COUNT -1", "0 COUNT", "0 MATCH *", "0 WITHSTATE"]:
        assert raw.error("EMB.SCAN", "t", *args.split()).startswith("ERR"), args
