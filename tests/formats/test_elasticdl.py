"""ElasticDL checkpoints, against Google's protobuf."""

import numpy as np
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from support.table import DTYPES, EDGE_IDS, Table
from support.tool import by_id

NUMBERS = {"f32": 1, "f64": 2, "i32": 3, "u8": 4, "i16": 5, "i8": 6, "i64": 9, "bool": 10}
NUMBERS |= {"bf16": 14, "f16": 19}
ROWS = np.arange(len(EDGE_IDS) * 3, dtype=np.float32).reshape(-1, 3)


def field(number, name, kind, repeated=False):
    typed = f"type: TYPE_{kind}" if kind.isupper() else f'type_name: "{kind}"'
    label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
    return f'field {{ number: {number} name: "{name}" label: {label} {typed} }}'


def mapping(number, name, kind):
    entry = name.title().replace("_", "") + "Entry"
    pair = field(1, "key", "STRING") + field(2, "value", kind)
    nested = f'nested_type {{ name: "{entry}" {pair} options {{ map_entry: true }} }}'
    return nested + field(number, name, entry, True)


MESSAGES = {
    "Model": field(1, "version", "INT32")
    + field(2, "infos", "Info", True)
    + mapping(3, "dense", "Tensor")
    + mapping(4, "tables", "Slices"),
    "Info": field(1, "name", "STRING")
    + field(2, "dim", "INT64")
    + field(3, "initializer", "STRING")
    + field(4, "dtype", "INT32"),
    "Slices": field(1, "values", "Tensor") + field(2, "ids", "INT64", True),
    "Tensor": field(1, "dtype", "INT32") + field(2, "shape", "Shape") + field(4, "data", "BYTES"),
    "Shape": field(2, "dim", "Dim", True),
    "Dim": field(1, "size", "INT64"),
    "OldModel": field(1, "version", "INT32") + field(2, "tensors", "OldTensor", True),
    "OldTensor": field(1, "name", "STRING")
    + field(2, "dim", "INT64", True)
    + field(3, "data", "BYTES"),
}
POOL = descriptor_pool.DescriptorPool()
POOL.Add(
    text_format.Parse(
        'name: "edl" syntax: "proto3"'
        + "".join(f'message_type {{ name: "{name}" {body} }}' for name, body in MESSAGES.items()),
        descriptor_pb2.FileDescriptorProto(),
    )
)
Model, OldModel = (
    message_factory.GetMessageClass(POOL.FindMessageTypeByName(name))
    for name in ["Model", "OldModel"]
)


def tensor(array, dtype="f32"):
    shape = {"dim": [{"size": size} for size in array.shape]}
    return {"dtype": NUMBERS[dtype], "shape": shape, "data": array.tobytes()}


def model(ids, rows, dtype="f32", initializer="uniform", version=5, dense=None):
    info = {"name": "emb", "dim": 3, "initializer": initializer, "dtype": NUMBERS[dtype]}
    tables = {"emb": {"values": tensor(rows, dtype), "ids": ids}}
    return Model(version=version, infos=[info], tables=tables, dense=dense).SerializeToString()


def checkpoint(tool, shards, version=5):
    folder = tool.folder / "ckpt" / f"version-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    for index, content in enumerate(shards):
        (folder / f"variables-{index}-of-{len(shards)}.ckpt").write_bytes(content)
    return folder


def test_every_dtype_goes_both_ways_with_another_number_of_shards(tool):
    ids = np.array(EDGE_IDS)
    for name, dtype in DTYPES.items():
        rows = ROWS.astype(dtype)
        checkpoint(tool, [model(ids[ids % 3 == i], rows[ids % 3 == i], name) for i in range(3)])
        table = tool.load("ckpt", table=name)
        assert (table.dtype, table.contents()) == (name, by_id(ids, rows))

        folder = tool.save(name, "--format", "elasticdl", "--shards", 5, table=name)
        for i in range(5):
            saved = Model.FromString((folder / f"version-0/variables-{i}-of-5.ckpt").read_bytes())
            (info,) = saved.infos
            assert (info.name, info.dim, info.dtype) == (name, 3, NUMBERS[name])
            slices = saved.tables[name]
            shape = [axis.size for axis in slices.values.shape.dim]
            values = np.frombuffer(slices.values.data, dtype).reshape(shape)
            assert by_id(slices.ids, values) == by_id(ids[ids % 5 == i], rows[ids % 5 == i])


def test_the_version_is_the_step_and_the_newest_is_read(tool):
    table = Table.create(tool.client, "t", 3)
    for step in [9, 10]:
        table.mset([1], [[step] * 3])
        table.call("ALTER", "STEP", step)
        tool.save("ckpt", "--format", "elasticdl")
    assert tool.load("ckpt", table="new").peek([1]).tolist() == [[10] * 3]
    assert tool.load("ckpt/version-9", table="old").peek([1]).tolist() == [[9] * 3]
    assert "no empty folder" in tool.refuses("export", "t", "ckpt")
    saved = Model.FromString((tool.folder / "ckpt/version-9/variables-0-of-1.ckpt").read_bytes())
    assert (saved.version, saved.infos[0].initializer) == (9, "uniform")


@pytest.mark.parametrize(
    ("name", "init"),
    [("uniform", b"UNIFORM -0.05 0.05"), ("ones", b"CONSTANT 1"), ("he_normal", b"NONE")],
)
def test_the_initializer_is_translated(tool, name, init):
    checkpoint(tool, [model([1], ROWS[:1], initializer=name)])
    assert tool.load("ckpt").info()["init"] == init
    assert ("no equivalent" in tool.said) == (init == b"NONE")


def test_empty_shards_are_fine_and_the_last_of_an_id_wins(tool):
    empty = [model([], np.zeros(shape, np.float32)) for shape in [(0,), (0, 3)]]
    checkpoint(tool, [*empty, model([4], ROWS[:1]), model([4], ROWS[1:2])])
    assert tool.load("ckpt").contents() == by_id([4], ROWS[1:2])
    assert "1 duplicate id:" in tool.said


def test_a_dense_parameter_is_indexed_by_its_first_axis(tool):
    kernel = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    dense = {"dense/kernel:0": tensor(kernel), "bias": tensor(kernel[0, 0])}
    checkpoint(tool, [model([0], ROWS[:1]), model([1], ROWS[:1], dense=dense)])
    table = tool.load("ckpt", table="dense/kernel:0")
    assert table.contents() == by_id(range(4), kernel.reshape(4, 6))
    assert tool.load("ckpt", "--tensor", "bias").peek(range(3)).tolist() == [[0], [1], [2]]
    assert "it holds 'emb', " in tool.refuses("import", "x", "ckpt", "--tensor", "bais")


def test_no_truncation_of_a_shard_is_accepted(tool):
    whole = model([1], ROWS[:1])
    for size in range(len(whole)):
        checkpoint(tool, [model([0], ROWS[:1]), whole[:size]])
        assert "variables-1-of-2.ckpt: " in tool.refuses("import", "t", "ckpt")


def test_a_bad_checkpoint_is_refused_with_the_file_and_the_cause(tool):
    good = model([0], ROWS[:1])
    old = OldModel(version=5, tensors=[{"name": "w", "dim": [1, 3], "data": bytes(12)}])
    for bad, cause in [
        (old.SerializeToString(), "before February 2020"),
        (model([1, 3], ROWS[:1]), "expected 1 ids, got 2"),
        (model([1], ROWS[:1, :2]), "expected rows of 3 values, got 2"),
        (model([1], ROWS[:1], "f64"), "expected 1 rows of 3 f64 values, got 12 bytes"),
        (model([1], ROWS[:1], "i32"), "not that of the earlier files"),
        (model([1], ROWS[:1], version=6), "expected version 5"),
    ]:
        folder = checkpoint(tool, [good, bad])
        message = tool.refuses("import", "t", "ckpt")
        assert "ckpt/version-5/variables-1-of-2.ckpt: " in message
        assert cause in message
    (folder / "variables-1-of-2.ckpt").unlink()
    assert "variables-1-of-2.ckpt: cannot open" in tool.refuses("import", "t", "ckpt")
