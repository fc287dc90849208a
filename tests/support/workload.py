"""Clients that write at random, and a model of what each must find after a crash.

A writer has tables of its own, and one column of the table "shared", whose rows all writers merge
into. So its part of the state depends on its own requests alone, in the order that it sent them.
"""

import copy
from random import Random

import numpy as np
import redis

from support.folder import open_tables
from support.table import pack

DIM, INITIAL, SHARED_DIM = 3, 7, 8
OPTIONS = ["DIM", DIM, "DTYPE", "i64", "INIT", "CONSTANT", INITIAL]


def create_shared(client):
    client.execute_command("EMB.CREATE", "shared", "DIM", SHARED_DIM, "DTYPE", "i64")


def read_state(client):
    return {
        table.name: {
            int(id_): row.tolist()
            for ids, rows in table.pages()
            for id_, row in zip(ids, rows, strict=True)
        }
        for table in open_tables(client)
    }


def apply(state, step):
    """The model of one command."""
    verb, name, *operands = step
    if verb == "CREATE":
        state.setdefault(name, {})
    elif verb == "DROP":
        del state[name]
    elif verb == "RENAME":
        state[operands[0]] = state.pop(name)
    else:
        table = state[name]
        initial = [0] * SHARED_DIM if name == "shared" else [INITIAL] * DIM
        for id_, row in zip(*operands, strict=True):
            old = table.pop(id_, initial)
            if verb == "MERGE":
                table[id_] = [a + b for a, b in zip(old, row, strict=True)]
            elif verb != "DEL":
                table[id_] = row if verb == "MSET" else old


class Writer:
    def __init__(self, column, seed, lookups=True):
        self.column = column
        self.random = Random(f"{seed}/{column}")
        self.names = [f"w{column}/{letter}" for letter in "abc"]
        self.verbs = ["MSET", "MERGE", "MERGE", "DEL", "SHARE", "SHARE"] + ["GET"] * lookups
        self.history = [{"shared": {}}]  # the state after each acknowledged request
        self.in_flight = None  # the steps of a request that has had no answer, or an error
        self.resend = None  # the last request, if it carried ONCE
        self.seq = 0

    def write(self, client, commands=None):
        """Sends one command or one transaction."""
        state = copy.deepcopy(self.history[-1])
        steps = []
        for _ in range(commands or self.random.choice([1, 1, 1, 1, 2, 5])):
            steps.append(self._choose(state))
            apply(state, steps[-1])
        commands = [self._spell(step) for step in steps]
        self.in_flight, self.resend = steps, None
        if len(steps) > 1:
            transaction = client.pipeline()
            for command in commands:
                transaction.execute_command(*command)
            transaction.execute()
        else:
            if steps[0][0] in ("MSET", "MERGE", "DEL") and self.random.random() < 0.5:
                self.seq += 1
                commands[0] += ["ONCE", f"writer{self.column}", self.seq]
                self.resend = commands[0]
            client.execute_command(*commands[0])
        self.in_flight = None
        self.history.append(state)

    def write_until_cut_off(self, client):
        try:
            while True:
                self.write(client)
        except redis.ConnectionError:
            pass

    def after(self, steps):
        state = copy.deepcopy(self.history[-1])
        for step in steps or []:
            apply(state, step)
        return state

    def own_part(self, state):
        part = {name: rows for name, rows in state.items() if name in self.names}
        column = {id_: row[self.column] for id_, row in state["shared"].items()}
        return part | {"shared": {id_: value for id_, value in column.items() if value}}

    def find(self, found, candidates):
        """Asserts that the server's state is one of `candidates`, and goes on from that one."""
        matches = [state for state in candidates if self.own_part(state) == self.own_part(found)]
        assert matches, f"{self.own_part(found)}\nis not {self.own_part(self.history[-1])}"
        self.history, self.in_flight = [matches[-1]], None

    def check_recovery(self, client, found):
        """Every acknowledged request is there, and the one in flight whole or not at all."""
        finished = self.after(self.in_flight)
        self.find(found, [self.history[-1], finished])
        if self.resend:
            client.execute_command(*self.resend)
            self.find(read_state(client), [finished])

    def _choose(self, state):
        random = self.random
        name = random.choice(self.names)
        if name not in state:
            return ("CREATE", name)
        if len(self.names) > 1 and random.random() < 0.04:
            other = random.choice([other for other in self.names if other != name])
            return random.choice([("DROP", name), ("RENAME", name, other)])
        verb = random.choice(self.verbs)
        ids = [random.randrange(-8, 24) for _ in range(random.choice([1, 3, 30]))]
        if verb != "SHARE":
            return (verb, name, ids, [[random.randrange(1, 1000)] * DIM for _ in ids])
        row = (np.eye(SHARED_DIM, dtype=int)[self.column] * random.randrange(1, 1000)).tolist()
        return ("MERGE", "shared", ids, [row] * len(ids))

    @staticmethod
    def _spell(step):
        verb, name, *operands = step
        if verb in ("MSET", "MERGE", "DEL", "GET"):
            operands = ["BLOB", *map(pack, operands[: 1 + verb.startswith("M")])]
        rest = {"CREATE": OPTIONS, "RENAME": ["REPLACE"]}.get(verb, [])
        return [f"EMB.{verb}", name, *operands, *rest]
