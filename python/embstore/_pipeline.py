"""Calls on several tables in one round trip."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ._client import Client
from ._errors import ConnectionFailedError, Error, TimedOutError
from ._library import ffi, lib
from ._rows import Rows
from ._session import Session
from ._training import Training

_METHODS: set[Callable[..., object]]
_METHODS = {Rows.get, Rows.peek, Rows.exists, Rows.mset, Rows.merge, Rows.delete}
_METHODS |= {Training.pool, Training.push}
_SUBMITTERS = {
    getattr(lib, name.replace("_submit", "")): getattr(lib, name)
    for name in dir(lib)
    if name.startswith("emb_submit_")
}
_PENDING = ffi.typeof("emb_pending *[]")
_UNANSWERED = ConnectionFailedError, TimedOutError


class _Request(NamedTuple):
    submit: Callable[..., int]
    arguments: tuple[object, ...]
    borrowed: object


class _Recorder(Rows, Training):
    """Stands in for a table: its methods check their arguments, and only note the request."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.requests: list[_Request] = []

    def record(self, call: Sequence[Any], store: Session) -> Any:
        """Gives what will hold the result."""
        method, *arguments = call
        if getattr(method, "__func__", None) not in _METHODS:
            names = ", ".join(sorted(each.__name__ for each in _METHODS))
            raise TypeError(f"expected a table's method ({names}), got {method!r}")
        table = method.__self__
        if table.store is not store:
            raise ValueError(f"expected a table that this store opened, got {table}")
        vars(self).update(vars(table))
        keywords = arguments.pop() if arguments and isinstance(arguments[-1], dict) else {}
        return method.__func__(self, *arguments, **keywords)

    def _call(
        self, function: Callable[..., int], *arguments: object, borrowed: object = None
    ) -> None:
        submit = _SUBMITTERS.get(function, function)
        arguments = self._handle_in(self._client), *arguments
        self.requests.append(_Request(submit, arguments, borrowed))

    def _with_state(self, function: Callable[..., int]) -> Callable[..., int]:
        return super()._with_state(_SUBMITTERS[function])

    @staticmethod
    def _number(cell: Any) -> Any:
        return cell


def _exchange(client: Client, requests: list[_Request]) -> dict[int, Error]:
    """Gives the failures by their places."""
    failures: dict[int, Error] = {}
    pending = ffi.new(_PENDING, len(requests))
    lib.emb_cork(client.pointer)
    for place, (submit, arguments, _) in enumerate(requests):
        try:
            client.check(submit(*arguments, pending + place))
        except _UNANSWERED as error:
            # Each of the rest would wait as long again.
            failures |= dict.fromkeys(range(place, len(requests)), error)
            break
        except Error as error:
            failures[place] = error
    for place, each in enumerate(pending):
        try:
            if place not in failures:
                client.check(lib.emb_wait(each))
        except Error as error:
            failures[place] = error
    return failures


class Pipelines(Session):
    def pipeline(self, calls: Iterable[Sequence[Any]]) -> list[Any]:
        """Makes calls on rows in one round trip, in order, and gives their results.

        A call is a table's method, its arguments, and last a dict of any keywords:
        (users.push, ids, gradients, {"lr": 0.1}). One that is refused does not stop the others.
        The first failure is then raised, naming all that failed; a lost server comes first.
        """
        with self._client() as client:
            recorder = _Recorder(client)
            results = [recorder.record(call, self) for call in calls]
            if len(results) > lib.EMB_MAX_PENDING:
                raise ValueError(
                    f"expected at most {lib.EMB_MAX_PENDING} calls, got {len(results)}"
                )
            try:
                failures = _exchange(client, recorder.requests)
            except BaseException:
                client.close()  # its pending requests point into arrays that are about to go
                raise
        if failures:
            # A refusal would promise that the calls which it names changed nothing.
            in_doubt = [place for place in failures if isinstance(failures[place], _UNANSWERED)]
            first = failures[min(in_doubt or failures)]
            raise type(first)(f"calls {sorted(failures)} of the pipeline failed: {first}")
        return [each[0] if isinstance(each, ffi.CData) else each for each in results]
