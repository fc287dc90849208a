"""CSV and TSV, against pandas and as spreadsheets save them."""

import csv

import numpy as np
import pandas as pd
import pytest

from support.table import EDGE_IDS, Table
from support.tool import by_id


@pytest.fixture
def rows(rng):
    return rng.normal(size=(len(EDGE_IDS), 30)).astype(np.float32)


def test_what_pandas_writes_is_read(tool, rows):
    indexed = pd.DataFrame(rows, EDGE_IDS)
    named = indexed.add_prefix("e").rename_axis("item_id").reset_index()
    lists = pd.DataFrame({"id": EDGE_IDS, "vector": rows.tolist()})
    for number, (frame, options) in enumerate(
        [
            (indexed, {}),
            (indexed, {"header": False}),
            (indexed.add_prefix("e"), {}),
            (indexed.rename_axis("id"), {"sep": "\t"}),
            (named, {}),
            (named, {"index": False}),
            (named, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}),
            (named, {"decimal": ","}),
            (named, {"quoting": csv.QUOTE_ALL, "lineterminator": "\r\n"}),
            (named, {"compression": "gzip"}),
            (named.reset_index(names="Unnamed: 0"), {}),
            (indexed.add_prefix("e").assign(id=EDGE_IDS), {"index": False}),
            (lists, {}),
            (lists, {"index": False, "header": False, "sep": "\t"}),
            (lists, {"index": False, "sep": ";"}),
        ]
    ):
        frame.to_csv(tool.folder / "a.csv", **options)
        assert tool.load("a.csv", table=f"t{number}").contents() == by_id(EDGE_IDS, rows), number


def test_numpy_arrays_in_a_column_are_read_across_their_line_breaks(tool):
    rows = np.arange(120, dtype=np.float32).reshape(2, 60) / 4
    pd.DataFrame({"id": [7, 8], "vector": list(rows)}).to_csv(tool.folder / "a.csv")
    assert tool.load("a.csv").contents() == by_id([7, 8], rows)
    pd.DataFrame({"id": [7], "vector": [np.ones(2000)]}).to_csv(tool.folder / "a.csv")
    assert "got '...'" in tool.refuses("import", "long", "a.csv")


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv.gz", "\t")])
def test_pandas_reads_an_export_bit_for_bit(tool, rows, name, separator):
    Table.create(tool.client, "t", 30).mset(EDGE_IDS, rows)
    frame = pd.read_csv(tool.save(name), sep=separator, index_col="id")
    assert by_id(frame.index, frame, np.float32) == by_id(EDGE_IDS, rows)
    assert tool.load(name, table="copy").contents() == by_id(EDGE_IDS, rows)


CLEAN = "id,a,b\n7,0.5,-1\n-9,2,0.03\n"


def test_files_as_people_save_them_give_the_same_table(tool):
    for number, text in enumerate(
        [
            "\ufeff" + CLEAN,
            "\ufeff" + CLEAN.removeprefix("id,a,b\n"),
            CLEAN.replace("\n", "\r"),
            CLEAN.replace("\n", "  \r\n\r\n"),
            CLEAN.replace("\n", ",,\n,,,,\n"),
            CLEAN.replace(",", " , "),
            CLEAN.replace(",", "|"),
            "Item vectors; May, final\n\n" + CLEAN,
            "Item vectors,,\n,,\n" + CLEAN,
            "Item vectors\n" + CLEAN.removeprefix("id,a,b\n"),
            "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
            "".join(f",{line}\n" for line in CLEAN.split()),
            "编号,甲,乙\n7,[0.5,-1]\n-9,[2, 3e-2]\n".replace(",乙", ""),
        ]
    ):
        table = tool.load(tool.write("a.csv", text), table=f"t{number}")
        assert table.contents() == by_id([7, -9], [[0.5, -1], [2, 0.03]], np.float32), repr(text)


def test_an_ambiguous_file_says_why_and_a_flag_settles_it(tool):
    for text, cause, flags, expected in [
        ("0,1,2\n5,0.5,3\n", "could be a row or the names", ["--header", "yes"], {5: [0.5, 3]}),
        ("0,1\n5,0.5\n", "could be a row or the names", ["--header", "no"], {0: [1], 5: [0.5]}),
        (",item,e\n0,5,0.5\n", "index or the column 'item'", ["--id-column", "item"], {5: [0.5]}),
        (",item,e\n0,5,0.5\n", "--id-column 1 or 2", ["--id-column", 1], {0: [5, 0.5]}),
        ("5\t1,250\n", "fraction or thousands", ["--decimal", "comma"], {5: [1.25]}),
        ("5;1.250\n", "fraction or thousands", ["--decimal", "point"], {5: [1.25]}),
        ("Saved,2024\n5,0.5\n", "expected an id", ["--skip", 1], {5: [0.5]}),
    ]:
        assert cause in tool.refuses("import", "new", tool.write("a.csv", text))
        table = tool.load("a.csv", "--replace", *flags)
        assert table.contents() == by_id(expected, list(expected.values()), np.float32)


def test_a_bad_file_is_refused_with_its_line_and_the_cause(tool):
    for text, cause in [
        (CLEAN + "1.23E+18,1,2\n", "line 4: expected an id (a 64-bit integer), got '1.23E+18'; d"),
        ("1.23E+18,1,2\n5,1,2\n", "line 1: expected an id"),
        ("1,23E+18;1,5;2\n", "line 1: expected an id (a 64-bit integer), got '1,23E+18'"),
        ("abc,0.1,0.2\n5,1,2\n", "line 1: expected an id"),
        ("id,a,b\nabc,1,2\n5,1,2\n", "line 2: expected an id"),
        ("id,a,b\n#REF!,#REF!,#REF!\n5,1,2\n", "line 2: expected an id"),
        (CLEAN + "18446744073709551616,1,2\n", "line 4: expected an id"),
        (CLEAN + "5,1\n", "line 4: expected 2 values, got 1"),
        (CLEAN + "5,1,2,3\n", "line 4: expected 2 values, got 3"),
        (CLEAN + "5,,2\n", "line 4: value 1: expected a number"),
        (CLEAN + "5,1,NaN\n", "line 4: value 2: expected a number"),
        (CLEAN + "5,1 000,2\n", "line 4: value 1: expected a number"),
        (CLEAN + '5,"1,000.5",2\n', "line 4: expected a number with no thousands separator"),
        (CLEAN + '5,"1,000",2\n', "line 4: expected a decimal point, as earlier values have"),
        (CLEAN + '5,1,"2\n', "line 4: a quote is opened and never closed"),
        (CLEAN + '5,1,2"5\n', "line 4: a quote is in the middle of a cell"),
        ("id,a\n5,0,5\n", "line 2: expected 2 cells, as the header has, got 3"),
        ('5,"[1,2]"\n6,"[1]"\n', "line 2: expected 2 values, got 1"),
        ("5,[1,2]\n6,[1,2\n", "line 2: expected the values between"),
        ("5\n", "line 1: expected 1 to 65536 values in a row, got 0"),
        ("id,a,b\n", "expected rows of an id and values"),
        ("", "expected rows of an id and values"),
    ]:
        assert f"embstore: a.csv: {cause}" in tool.refuses("import", "t", tool.write("a.csv", text))


def test_a_missing_last_line_end_is_pointed_out(tool):
    assert tool.load(tool.write("a.csv", CLEAN[:-1])).count() == 2
    assert "line 3 has no line end; if the file was truncated" in tool.said


def test_numbered_columns_out_of_order_are_pointed_out(tool):
    assert tool.load(tool.write("a.csv", "id,v10,v2\n1,5,6\n")).peek([1]).tolist() == [[5, 6]]
    assert "the column 'v2' follows 'v10'" in tool.said


def test_text_is_read_in_the_dtype_of_the_table(tool):
    table = Table.create(tool.client, "t", 1, dtype="i64")
    tool.load(tool.write("a.csv", "18446744073709551615,9007199254740993\n"))
    assert table.contents() == by_id([-1], [[2**53 + 1]])
