"""Makes random legacy programs whose lanes exchange data through shared memory with no barrier.

Each warp has a row of 64 cells. In a statement all lanes load before any stores, and no two store to one cell.
Lockstep says nothing of the order of two branches, and no barrier can wait for a lane that has jumped out of a
branch. So only one branch of a statement touches the row, and such a branch is never left by a jump.
What follows a `continue` is such a branch too, so a loop that touches the row has only `continue` or only `break`.
"""

import contextlib
import random
import re
from dataclasses import dataclass

import generator
import lockstep as ls

CELLS, MOST_WARPS = 64, 3

# How the memory is declared, and how a cell is spelled; `row` points at the warp's first.
LAYOUTS = [
    (f"__shared__ unsigned cells[{MOST_WARPS}][{CELLS}];", "cells[warp][{}]"),
    (f"__shared__ volatile unsigned cells[{MOST_WARPS * CELLS}];", f"cells[warp * {CELLS} + {{}}]"),
    (f"struct Row {{\n    int unused;\n    unsigned at[{CELLS}];\n}};\n__shared__ Row rows[{MOST_WARPS}];", "rows[warp].at[{}]"),
    (f"__shared__ int raw[{MOST_WARPS * CELLS}];", f"((unsigned *)raw + warp * {CELLS})[{{}}]"),
]
ACCESSORS = {
    "get": "__device__ unsigned get(volatile unsigned *row, unsigned at)\n{\n    return row[at];\n}",
    "put": "__device__ void put(volatile unsigned *row, unsigned at, unsigned value)\n{\n    row[at] = value;\n}",
    "ADD_TO": "#define ADD_TO(at, value) row[at] += (value)",
}


def row_of(frame):
    return frame.warp.__dict__.setdefault("row", [7 * cell for cell in range(CELLS)])


def indices_of(index, frame, lanes):
    indices = index.value(frame, lanes)
    if max(indices.values(), default=0) >= CELLS:
        raise ls.Unusable("an index leaves the row")
    return indices


@dataclass
class Load(ls.Expression):
    form: str
    index: ls.Expression

    def bare(self):
        return self.form.format(self.index.number())

    def value(self, frame, lanes):
        frame.warp.sites_run += bool(lanes)
        return {lane: row_of(frame)[index] for lane, index in indices_of(self.index, frame, lanes).items()}


class Rank(ls.Expression):
    """The lane's place among those that are present."""

    def bare(self):
        return "unsigned(__popc(__ballot(1) & ((1u << lane) - 1)))"

    def value(self, frame, lanes):
        return {lane: rank for rank, lane in enumerate(sorted(lanes))}


@dataclass
class Store(ls.Statement):
    form: str  # of the index and the value; it adds if it holds `+=` or "add"
    index: ls.Expression
    source: ls.Expression
    simple = True

    def lines(self):
        return [self.form.format(self.index.number(), self.source.number()) + ";"]

    def run(self, frame, lanes):
        values, indices, row = self.source.value(frame, lanes), indices_of(self.index, frame, lanes), row_of(frame)
        if "atomic" not in self.form and len(set(indices.values())) < len(lanes):
            raise ls.Unusable("two lanes store to one cell")
        adds = "+=" in self.form or "add" in self.form.lower()
        for lane in lanes:
            row[indices[lane]] = (values[lane] + (row[indices[lane]] if adds else 0)) & ls.WORD
        return lanes


@dataclass
class Prologue(ls.Statement):
    cell: str
    fills: bool

    def lines(self):
        lines = ["const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x, lane = thread % 32, warp = thread / 32;",
                 f"volatile unsigned *row = &{self.cell.format(0)};"]
        return lines + [f"for (unsigned at = 0; at < {CELLS} && !lane; at++)", "    row[at] = 7 * at;", "__syncthreads();"] * self.fills

    def run(self, frame, lanes):
        frame.variables["lane"].update({lane: lane for lane in lanes})
        return lanes


@dataclass
class Program(generator.Program):
    declaration: str = ""

    def text(self):
        head, rest = super().text().split("\n\n", 1)
        used = [text for name, text in ACCESSORS.items() if re.search(rf"\b{name}\(", rest)]
        return "\n\n".join([head, self.declaration, *used, rest])


class Generator(generator.Generator):
    def __init__(self, chance, features):
        super().__init__(chance, features)
        self.declaration, self.cell = chance.choice(LAYOUTS)
        self.may_share, self.sharing_helpers, self.barred_jump = False, [], None

    @contextlib.contextmanager
    def sharing(self, allowed, may_return=True):
        before = self.may_share, self.may_return
        self.may_share, self.may_return = self.may_share and allowed, self.may_return and may_return
        yield
        self.may_share, self.may_return = before

    def own_index(self):
        """No two lanes have the same."""
        lane, amount = ls.Name("lane"), ls.Constant(self.chance.choice((1, 2, 4, 8, 16, 31)))
        return self.pick((6, lane), (2, ls.Binary("^", lane, amount)), (2, ls.Binary("+", lane, amount)),
                         (1, ls.Binary("-", ls.Constant(31), lane)), (1, ls.Binary("*", lane, ls.Constant(2))), (1, Rank()),
                         (1, ls.Scaled("%", ls.Binary("+", lane, ls.FromLeader(ls.Name("c"))), 32)))

    def any_index(self):
        return self.pick((5, self.own_index), (1, lambda: ls.Constant(self.chance.randrange(32))),
                         (2, lambda: ls.Scaled("%", ls.Name(self.chance.choice(self.names)), self.chance.choice((8, 32, 64)))))()

    def load(self):
        return Load(self.pick((3, self.cell), (3, "row[{}]"), (1, "get(row, {})", "helpers")), self.any_index())

    def leaf(self):
        return self.load() if self.may_share and self.maybe(0.3) else super().leaf()

    def store(self):
        cell = self.pick((1, self.cell), (1, "row[{}]"))
        source = self.pick((2, self.load), (1, lambda: ls.Binary("+", self.load(), self.leaf())), (2, lambda: self.number(1)))()
        if self.maybe(0.12):
            return Store(f"atomicAdd((unsigned *)&{cell}, {{}})", self.any_index(), super().leaf())
        if self.maybe(0.12):
            alone = ls.Binary("==", ls.Name("lane"), ls.Constant(self.chance.choice((0, 0, 5, 31))))
            return ls.If(alone, [Store(cell + " = {}", self.any_index(), source)], [], True)
        form = self.pick((4, cell + " = {}"), (3, cell + " += {}"), (1, "put(row, {}, {})", "helpers"), (1, "ADD_TO({}, {})", "macros"))
        return Store(form, self.own_index(), source)

    def call_sharing_helper(self):
        helper = self.chance.choice(self.sharing_helpers)
        callee = generator.HELPER_FORMS[helper.form][2].replace("NAME", helper.name)
        return ls.Assign(self.chance.choice("ch"), ls.Call(helper.name, callee, (self.leaf(), super().leaf())))

    def assign(self):
        return ls.Assign(self.chance.choice("abc"), self.number(self.chance.randrange(3))) if self.may_share else super().assign()

    def block(self, depth, targets):
        statements = super().block(depth, targets)
        for _ in range(self.chance.randint(1, 2) * self.may_share):
            extra = self.pick((5, self.store), (bool(self.sharing_helpers), self.call_sharing_helper))()
            statements.insert(self.chance.randint(0, len(statements)), extra)
        return statements

    def branch(self, depth, targets):
        condition = self.condition(1)
        with self.sharing(False):
            plain = super().branch(depth, targets)
        if self.may_share and self.maybe(0.7):
            with self.sharing(False, may_return=False):
                other = self.block(depth - 1, []) if self.maybe(0.4) else []
            with self.sharing(True, may_return=False):
                arms = [self.block(depth - 1, []), other]
            plain.then, plain.otherwise = arms[::-1] if other and self.maybe(0.5) else arms
        plain.condition = condition
        return plain

    def guarded_jump(self, targets):
        with self.sharing(False):
            statement = super().guarded_jump(targets)
        statement.condition = self.condition(1)
        return statement

    def loop(self, depth, targets):
        shares = self.may_share and self.maybe(0.8)
        outer = self.barred_jump
        self.barred_jump = self.chance.choice(("break", "continue")) if shares else outer
        with self.sharing(shares, may_return=not shares):
            statement = super().loop(depth, [] if shares else targets)
        self.barred_jump = outer
        return statement

    def jump(self, targets):
        return super().jump([target for target in targets if target != self.barred_jump])

    def switch(self, depth, targets):
        shares = self.may_share and self.maybe(0.5)
        with self.sharing(False, may_return=not shares):
            statement = super().switch(depth, [] if shares else targets)
        if shares:
            statement.arms[0].body.insert(0, self.store())
        return statement

    def labelled(self, depth, targets):
        with self.sharing(True, may_return=not self.may_share):
            return super().labelled(depth, [] if self.may_share else targets)

    def function(self, name, form, depth):
        self.may_share = form == "kernel" or self.maybe(0.6)
        function = super().function(name, form, depth - 1)
        if self.may_share:
            function.body.insert(0, Prologue(self.cell, form == "kernel"))
            function.body.append(ls.Assign("h", ls.Binary("+", ls.Name("h"), self.load())))
        return function

    def program(self):
        functions = []
        for number in range(self.chance.randint(1, 2) if "helpers" in self.features else 0):
            functions.append(self.function(f"helper{number}", self.chance.choice(list(generator.HELPER_FORMS)), 2))
            (self.sharing_helpers if self.may_share else self.helpers).append(functions[-1])
        kernel = self.function("kernel", "kernel", 3)
        return Program([*functions, kernel], self.shape, (self.chance.randrange(8), self.chance.randrange(64)), self.declaration)


def generate(seed, without=()):
    chance = random.Random(seed)
    features = {feature for feature in generator.FEATURES if chance.random() < 0.65} - set(without)
    while True:
        program = Generator(chance, features).program()
        # A helper that nothing calls gets no barrier, as its lanes are not known.
        while unused := [function for function in program.functions[:-1]
                         if not any(re.search(rf"\b{function.name}\b", other.text()) for other in program.functions if other is not function)]:
            program.functions.remove(unused[0])
        with contextlib.suppress(ls.Unusable):
            program.results()
            return program
