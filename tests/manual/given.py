"""What each page takes for granted: files, tables and variables.

A function may return another, which checks what the page's examples have left.
"""

import gzip

import numpy as np
from safetensors.numpy import save_file

ROWS = np.arange(64, dtype=np.float32).reshape(16, 4) / 64

C_FRAME = """
#include <embstore/embstore.h>
#include <embstore/query.h>

{declarations}

int main(void)
{{
    emb_client *client;
    if (emb_connect("127.0.0.1:7379", NULL, &client) != EMB_OK{setup})
        return 1;
EXAMPLE
return status != EMB_OK;
}}
"""


def connection(reader):
    import embstore

    store = embstore.connect(reader.server().address)
    reader.names |= {"embstore": embstore, "np": np, "store": store}
    return store


def users_and_items(reader):
    store = connection(reader)
    for name in ("users", "items"):
        reader.names[name] = store.create(name, dim=4)
        reader.names[name].mset(range(len(ROWS)), ROWS)


def model_file():
    save_file({"embeddings.word_embeddings.weight": ROWS}, "model.safetensors")


def c_api(reader):
    reader.c_frame = C_FRAME.format(
        declarations="""
        emb_table_handle *users;
        int64_t next_ids[2] = {1, 2};
        size_t count = 2;
        float rows[2][16], next_rows[2][16];
        void train(void *rows) {}
        """,
        setup=' || emb_open(client, "users", &users) != EMB_OK',
    )


def formats(reader):
    users_and_items(reader)
    model_file()
    (reader.folder / "glove.6B.300d.txt.gz").write_bytes(gzip.compress(b"the 0.5 1\nof 2 0.25\n"))
    save_file({"values": ROWS}, "users.safetensors")
    reader.names["store"].command("SAVE")


def operations(reader):
    users_and_items(reader)
    model_file()
    (reader.folder / "writer.txt").write_text("one password\n")
    (reader.folder / "reader.txt").write_text("another\n")


def python(reader):
    import itertools

    import torch

    def train_on(batch):
        reader.names["model"](batch).sum().backward()
        reader.names["sparse"].step()

    def check():
        users = reader.server().client().execute_command("EMB.PEEK", "users", 7, 8, 9)
        rows = np.array([row[1:-1].split(b",") for row in users], np.float32)
        np.testing.assert_array_equal(reader.names["rows"], rows)

    batches = torch.arange(6).reshape(3, 2)
    reader.names |= {"itertools": itertools, "batches": batches, "train_on": train_on}
    return check


def queries(reader):
    connection(reader)
    reader.c_frame = C_FRAME.format(declarations="", setup="")


def serving(reader):
    import torch

    import embstore.torch

    users_and_items(reader)
    model = embstore.torch.Embedding(reader.names["items"])
    old_state = model.state_dict()
    reader.names["items"].merge([0], ROWS[:1])
    state = model.state_dict()
    reader.names |= {"torch": torch, "model": model, "user_ids": [7], "item_ids": [10, 11]}
    reader.names |= {"old_state": old_state, "state": state, "kept_state": state}


def reliability(reader):
    users_and_items(reader)
    reader.server().stop()


GIVEN = {
    "c-api": c_api,
    "cluster": users_and_items,
    "formats": formats,
    "operations": operations,
    "python": python,
    "queries": queries,
    "reliability": reliability,
    "serving": serving,
}
