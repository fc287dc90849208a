"""word2vec, GloVe and fastText files, against gensim; and the projector's folder."""

import gzip
import struct

import numpy as np
import pytest
from gensim.models import KeyedVectors

from support.table import Table
from support.tool import by_id

WORDS = ["the", "Ünï", "東京", "مرحبا", "42", "-", "a,b", '"', "no\u00a0break", "[x]", "nan"]
KINDS = {
    "a.txt": {},
    "a.vec.gz": {},
    "a.bin": {"binary": True},
    "a.bin.gz": {"binary": True},
    "glove.6B.txt": {"write_header": False},
}


@pytest.fixture
def vectors(rng):
    made = KeyedVectors(7)
    scales = 10.0 ** rng.integers(-9, 9, (len(WORDS), 7))
    made.add_vectors(WORDS, (rng.normal(size=scales.shape) * scales).astype(np.float32))
    return made


@pytest.mark.parametrize("name", KINDS)
def test_gensim_and_the_tool_read_each_others_files(tool, vectors, name):
    vectors.save_word2vec_format(tool.folder / name, **KINDS[name])
    table = tool.load(name, "--vocab", "words.txt")
    assert table.contents() == by_id(range(len(WORDS)), vectors.vectors)
    assert (tool.folder / "words.txt").read_text().split("\n") == [*WORDS, ""]

    (tool.folder / name).unlink()
    path = tool.save(name, "--vocab", "words.txt")
    read = KeyedVectors.load_word2vec_format(path, binary="bin" in name, no_header="glove" in name)
    assert read.index_to_key == WORDS
    assert np.array_equal(read.vectors, vectors.vectors)


CLEAN = "3 2\nthe 0.5 -1\nnew york 2 3e-2\n. . . 4 5\n"
VALUES = [[0.5, -1], [2, 0.03], [4, 5]]


def test_text_as_people_save_it_gives_the_same_table(tool):
    for text in [
        CLEAN,
        CLEAN.removeprefix("3 2\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \n"),
        "\n" + CLEAN.replace("\n", "\n\n"),
        "Vectors of May\n\n" + CLEAN,
        CLEAN.replace(" 2 ", "\t2\t").replace("the ", "the   "),
    ]:
        table = tool.load(tool.write("a.vec", text), "--vocab", "words", "--replace")
        assert table.contents() == by_id(range(3), VALUES, np.float32), repr(text)
        assert (tool.folder / "words").read_text() == "the\nnew york\n. . .\n"


def test_the_words_never_overwrite_what_the_user_has(tool):
    tool.write("a.vec", CLEAN)
    tool.write("mine", "x\ny\nz\n")
    tool.load("a.vec")
    for words, cause in [
        (["import", "u", "a.vec", "--vocab", "mine"], "mine: exists"),
        (["import", "u", "a.vec", "--vocab", "./a.vec", "--replace"], "another file"),
        (["export", "t", "mine", "--format", "glove", "--vocab", "mine"], "another file"),
    ]:
        assert cause in tool.refuses(*words)
    assert (tool.folder / "a.vec").read_text() == CLEAN
    assert (tool.folder / "mine").read_text() == "x\ny\nz\n"


def test_text_goes_through_pipes_gzipped_or_not(tool):
    for data in [CLEAN.encode(), gzip.compress(CLEAN.encode())]:
        table = tool.load("-", "--format", "word2vec", "--replace", input=data, text=False)
        assert table.contents() == by_id(range(3), VALUES, np.float32)
    assert tool.run("export", "t", "-", "--format", "glove").stdout == "0 0.5 -1\n1 2 0.03\n2 4 5\n"


def test_a_word_that_ends_in_a_number_needs_dim(tool):
    tool.write("a.vec", "2 2\nthe 1 2\nroute 66 3 4\n")
    message = tool.refuses("import", "t", "a.vec", "--vocab", "words")
    assert "line 3: expected 2 values, got 3; if the word is 'route 66'" in message
    assert tool.load("a.vec", "--dim", 2).contents() == by_id([0, 1], [[1, 2], [3, 4]], np.float32)


def test_sparse_ids_travel_as_the_words(tool):
    table = Table.create(tool.client, "t", 2)
    table.mset([-7, 10**18, 3], VALUES)
    for name in ["a.vec", "a.bin"]:
        tool.save(name)
        assert "--word-ids" in tool.said
        assert tool.load(name, "--word-ids", table=name).contents() == table.contents()


def test_an_export_refuses_words_that_would_not_read_back(tool):
    Table.create(tool.client, "t", 2).mset([0, 1], VALUES[:2])
    for name, words, cause in [
        ("a.vec", "one\n", "has 1 words, and so none for id 1"),
        ("a.vec", "one\n\ntwo\n", "line 2: expected a word, got a blank line"),
        ("a.bin", "one\nnew york\n", "line 2: in word2vec-binary, the word 'new york'"),
    ]:
        assert cause in tool.refuses("export", "t", name, "--vocab", tool.write("words", words))


def test_f16_text_holds_the_exact_values(tool):
    rows = np.array([[0.1, 1 / 3]], np.float16)
    Table.create(tool.client, "t", 2, dtype="f16").mset([0], rows)
    assert np.array_equal(KeyedVectors.load_word2vec_format(tool.save("a.vec")).vectors, rows)


BINARY = b"2 2\nthe " + struct.pack("<2f", 1, 2) + b"\nof " + struct.pack("<2f", 3, 4) + b"\n"


def test_no_truncation_of_a_file_with_a_count_line_is_accepted(tool):
    for name, whole in [("a.vec", b"2 2\na 1 2.5\nb 3 4.25\n"), ("a.bin", BINARY[:-1])]:
        for size in range(len(whole)):
            assert name in tool.refuses("import", "t", tool.write(name, whole[:size]))
        assert tool.load(tool.write(name, whole), table=name).count() == 2


def test_a_bad_file_is_refused_with_its_place_and_the_cause(tool):
    for name, content, cause in [
        ("a.vec", "3 2\na 1 2\nb 3 4\n", "line 3: truncated: the count line says 3 rows, got 2"),
        ("a.vec", "1 2\na 1 2\nb 3 4\n", "line 3: the count line says 1 rows, but more follow"),
        ("a.vec", "9000000000000 2\na 1 2\n", "line 2: truncated"),
        ("a.vec", "1 70000\n", "line 1: expected 1 to 65536 values"),
        ("a.txt", "a 1 2\nb 3\n", "line 2: expected 2 values, got 1"),
        ("a.txt", "a 1\nb 3 4\n", "line 2: expected 1 values, got 2"),
        ("a.txt", "a 1 2\nb 3 4.2", "line 2: truncated"),
        ("a.txt", "a nan 2\n", "line 1: expected a finite number, got 'nan'"),
        ("a.txt", "a 1 2\nb 3,5\n", "line 2: expected values with spaces between"),
        ("a.txt", "a 1 2x\nb 3 4\n", "line 1: expected a count line or a word and its values"),
        ("a.txt", CLEAN.encode("utf-16"), "line 1: expected UTF-8 text"),
        ("a.txt.gz", gzip.compress(CLEAN.encode())[:-3], "the gzip data is truncated"),
        ("a.txt.gz", gzip.compress(CLEAN.encode())[:-8] + bytes(8), "the gzip data is damaged"),
        ("a.bin", BINARY[:-3], "offset 17: truncated: the count line says 2 rows, got 1"),
        ("a.bin", BINARY + b"x", "offset 29: the count line says 2 rows, but more follow"),
        ("a.bin", "1 2\na 0.5 0.2\n", "offset 4: expected raw values, got text"),
        ("a.bin", struct.pack("<3i", 793712314, 12, 300), "fastText's"),
    ]:
        message = tool.refuses("import", "t", tool.write(name, content), "--vocab", "words")
        assert message.startswith(f"embstore: {name}: ")
        assert cause in message


def test_the_projector_gets_values_labels_and_a_config(tool):
    Table.create(tool.client, 'a"b', 2).mset([2, 0, 1], VALUES)
    words = tool.write("words", "zero\none 1\ntwo\n")
    folder = tool.save("logs", "--format", "projector", "--vocab", words, table='a"b')
    values = np.loadtxt(folder / "tensors.tsv", np.float32, delimiter="\t")
    labels = (folder / "metadata.tsv").read_text().splitlines()
    assert dict(zip(labels, values.tolist(), strict=True)) == dict(
        zip(["two", "zero", "one 1"], np.float32(VALUES).tolist(), strict=True)
    )
    assert (folder / "projector_config.pbtxt").read_text() == (
        'embeddings {\n  tensor_name: "a\\"b"\n  tensor_path: "tensors.tsv"\n'
        '  metadata_path: "metadata.tsv"\n}\n'
    )
    assert "no empty folder" in tool.refuses("export", 'a"b', "logs", "--format", "projector")
    assert "cannot be read" in tool.refuses("import", "t", "logs", "--format", "projector")
