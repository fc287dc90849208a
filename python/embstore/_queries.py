"""Computing beside the rows: nearest neighbours, expressions and predictors."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import IDS, Array, as_ids, as_rows, dtype_for, pointer, values
from ._handle import Handle
from ._library import c_string, constant, ffi, lib
from ._session import Session

Metric = Literal["cosine", "dot", "l2"]

_ARRAYS = ffi.typeof("emb_array[]")
_PREDICTOR = ffi.typeof("emb_predictor *")


class Search(Handle):
    def topk(
        self,
        k: int,
        vector: ArrayLike | None = None,
        *,
        id: int | None = None,
        metric: Metric = "cosine",
    ) -> tuple[Array, Array]:
        """The ids and scores of the k rows nearest to a vector, a batch of them, or an id's row.

        The best comes first. The row of `id` is left out, and "l2" is the squared distance.
        """
        if (vector is None) == (id is None):
            raise TypeError("expected either a vector or an id")
        if operator.index(k) < 0:
            raise ValueError(f"expected a k of 0 or more, got {k}")
        shape = () if vector is None else np.shape(vector)[:-1]
        ids, scores = np.empty((*shape, k), np.int64), np.empty((*shape, k))
        found = ffi.new("size_t *")
        how = constant("EMB_METRIC_", metric, "a metric")
        results = k, how, pointer(IDS, ids), pointer("double[]", scores), found
        if vector is None:
            self._call(lib.emb_topk_id, as_ids(operator.index(id or 0)).item(), *results)
        else:
            queries = as_rows(vector, (*shape, self.dim), "queries")
            data, dtype = values(queries)
            self._call(lib.emb_topk, data, queries.size // self.dim, dtype, *results)
        work = np.float64 if self.dtype == np.float64 else np.float32
        return ids[..., : found[0]], scores[..., : found[0]].astype(work)


def _as_input(value: ArrayLike) -> Array:
    """Python's own numbers become what they would as a literal: int64, or float32."""
    array = np.asarray(value)
    if array.dtype.kind == "f" and not hasattr(value, "dtype"):
        exact = np.asarray(value, dtype=object)
        is_whole = all(isinstance(one, int) for one in exact.flat)
        return as_ids(value) if is_whole else array.astype(np.float32)
    return as_ids(array) if array.dtype == np.uint64 else as_rows(array, array.shape)


def _describe(inputs: Mapping[str, ArrayLike], alive: list[Any]) -> Any:
    """The emb_array of each input. What they point to is added to `alive`."""
    described = []
    for name, value in inputs.items():
        array = _as_input(value)
        if array.ndim > lib.EMB_MAX_RANK:
            raise ValueError(f"expected at most {lib.EMB_MAX_RANK} axes, got {array.ndim}")
        label = pointer(c_string(name, "an input's name"))
        described.append((label, *values(array), (array.ndim, array.shape)))
    alive.append(described)
    return ffi.new(_ARRAYS, described)


def _take(output: Any) -> Array:
    """Copies an output out of the client's memory."""
    dims = output.dims
    is_bf16 = output.dtype == lib.EMB_BF16
    array = np.empty(
        ffi.unpack(dims.sizes, dims.rank), "u2" if is_bf16 else dtype_for(output.dtype)
    )
    ffi.memmove(array, output.data, array.nbytes)
    return np.asarray(array.astype(np.uint32) << 16).view(np.float32) if is_bf16 else array


class Predictor:
    """A stored program. It follows its name, so preparing it again swaps it in."""

    def __init__(self, store: Session, name: str) -> None:
        self.store = store
        self.name = name
        reply = store.command("EMB.PREDICTOR", "DESCRIBE", name)
        told = dict(zip(reply[::2], reply[1::2], strict=True))
        self.inputs: list[str] = [one.decode() for one in told[b"inputs"]]
        self.outputs: list[str] = [one.decode() for one in told[b"outputs"]]
        self.tables: list[str] = [one.decode() for one in told[b"tables"]]
        self.program: str = told[b"program"].decode(errors="surrogateescape")

    def __repr__(self) -> str:
        return f"<embstore.Predictor {self.name!r}: {self.inputs} to {self.outputs}>"

    def run(self, outputs: Sequence[str] | None = None, /, **inputs: ArrayLike) -> dict[str, Array]:
        """Computes the outputs, or else the statements that `outputs` names."""
        names = [outputs] if isinstance(outputs, str) else outputs or self.outputs
        alive: list[Any] = []
        predictor = self._predictor(inputs, names, alive)
        with self.store._client() as client:
            client.check(lib.emb_run(client.pointer, predictor))
            return {name: _take(predictor.outputs[i]) for i, name in enumerate(names)}

    def bind(self, outputs: Mapping[str, Array], /, **inputs: Array) -> Callable[[], None]:
        """Gives a function that runs on what the input arrays hold then, and fills the outputs.

        It costs far less a call than run(). Use it from one thread at a time.
        """
        for name, array in (*inputs.items(), *outputs.items()):
            if not (isinstance(array, np.ndarray) and array.flags.carray and array.size):
                raise ValueError(f"expected {name} as a C-contiguous, writable array, not empty")
            values(array)  # refuses a dtype that would be converted, and so copied
        alive: list[Any] = []
        predictor = self._predictor(inputs, list(outputs), alive)
        expected = [(predictor.outputs[i], array) for i, array in enumerate(outputs.values())]
        for output, array in expected:
            output.data, output.dtype = values(array)
            output.capacity = array.size
        shapes = [(output.dims, array.shape) for output, array in expected]
        alive.append(expected)

        def run(_alive: object = alive) -> None:
            self.store._call(lib.emb_run, predictor)
            for dims, shape in shapes:
                if (got := tuple(ffi.unpack(dims.sizes, dims.rank))) != shape:
                    raise ValueError(f"expected an output array of shape {got}, got {shape}")

        return run

    def _predictor(
        self, inputs: Mapping[str, ArrayLike], outputs: Sequence[str], alive: list[Any]
    ) -> Any:
        labels = [pointer(c_string(name, "a name")) for name in (self.name, *outputs)]
        given, results = (
            _describe(inputs, alive),
            ffi.new(_ARRAYS, [(label,) for label in labels[1:]]),
        )
        alive += labels, given, results
        return ffi.new(_PREDICTOR, (labels[0], given, len(inputs), results, len(outputs)))

    def train(self, /, **inputs: ArrayLike) -> float:
        """Takes one step on the program's `loss`, and returns its value before that."""
        alive: list[Any] = []
        loss = ffi.new("double *")
        self.store._call(lib.emb_train, self._predictor(inputs, (), alive), loss)
        return float(loss[0])

    def drop(self) -> bool:
        """Deletes the predictor, and says whether it existed."""
        return bool(self.store.command("EMB.PREDICTOR", "DROP", self.name))


class Queries(Session):
    def eval(self, program: str, /, **inputs: ArrayLike) -> Array:
        """Computes a program's last statement: eval("dot(users[u], items[i])", u=7, i=[1, 2])."""
        alive: list[Any] = []
        given, result = _describe(inputs, alive), ffi.new(_ARRAYS, 1)
        text = c_string(program, "a program")
        with self._client() as client:
            client.check(lib.emb_eval(client.pointer, text, given, len(inputs), result))
            return _take(result[0])

    def prepare(self, name: str, program: str) -> Predictor:
        """Stores a program under a name, in place of any that has it."""
        self._call(lib.emb_prepare, c_string(name, "a name"), c_string(program, "a program"))
        return Predictor(self, name)

    def predictor(self, name: str) -> Predictor:
        """Opens an existing predictor."""
        return Predictor(self, name)

    def predictors(self) -> list[str]:
        """The predictors' names, sorted."""
        return [name.decode() for name in self.command("EMB.PREDICTOR", "LIST")]
