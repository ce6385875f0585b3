"""Makes a tree of legacy CUDA C++ from a seed, out of the rows of cpp_constructs.py, with the builds to run.

The program checks itself through claims.cuh, so nothing here computes a mask or knows what a row means.
Each statement and operand is drawn from a key of its own. Leaving a key out therefore changes nothing else,
which is how a failing tree is cut down.
"""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

import cpp_constructs as rows

CLAIMS = Path(__file__).with_name("claims.cuh").read_text()
HOLE = re.compile(r"\$(on|each)\((.*)\)$|\$([a-z]+)", re.M)
PARAMS = "unsigned at, int u, int v"
SHAPES = ("64", "64", "32", "48", "dim3(32, 2)", "dim3(32, 2)", "dim3(16, 4)", "dim3(8, 5)")
MOST_BUILDS = 3
RARE = [row for table in (rows.LANES, rows.CALLEES, rows.BRANCHES, rows.STATEMENTS) for row in table if row.needs == "rare"]


@dataclass
class Tree:
    files: dict  # {path: text}
    builds: list  # {macro: value} for each
    keys: list  # of its parts, the outer ones first


@dataclass(frozen=True)
class Scope:
    depth: int = 0  # how much further statements may nest
    at: str = "0u"
    uniform: tuple = ()
    varying: tuple = ()
    barrier: bool = False  # the whole block is here
    may_return: bool = False
    in_loop: bool = False

    def inner(self, **changes):
        return replace(self, **{"depth": self.depth - 1, "barrier": False, **changes})


def indented(text):
    lines, depth = [], 0
    for line in filter(None, map(str.strip, text.splitlines())):
        level = 0 if line[0] == "#" else depth - (line[0] == "}")
        lines.append("    " * level + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(lines) + "\n"


class Switches:
    """The macros that a build may set, the conditions on them, and builds that make those conditions true."""

    def __init__(self, chance):
        self.names = [f"OPTION_{letter}" for letter in "ABCDEFGH"[:chance.choice((1, 2, 3, 4, 6, 8))]]
        self.defaults = {name: chance.choice((0, 0, 1)) for name in self.names if chance.random() < 0.4}
        self.conditions = [{name: chance.random() < 0.8 for name in chance.sample(self.names, min(size, len(self.names)))}
                           for size in chance.choices((1, 2, 3), (4, 2, 1), k=len(self.names) + 1)]
        self.builds = [{}][:chance.random() < 0.5]
        while len(self.builds) < MOST_BUILDS:
            wanted = {}
            for condition in chance.sample(self.conditions, chance.randint(1, len(self.conditions))):
                wanted.update(condition)
            build = {name: int(on) for name, on in wanted.items() if on or name in self.defaults}
            self.builds.append({**build, **({"GROUP": 8} if chance.random() < 0.5 else {})})

    def spell(self, condition):
        return " && ".join(("" if on else "!") + (name if name in self.defaults else f"defined({name})")
                           for name, on in condition.items())

    def set_in_source(self, condition):
        return "\n".join(f"#undef {name}\n" + f"#define {name} {int(on)}" * (on or name in self.defaults)
                         for name, on in condition.items())


class Writer:
    def __init__(self, seed, cut):
        self.chance, self.cut, self.keys = random.Random(f"c++ {seed}"), cut, []
        self.switches = Switches(self.chance)
        self.configured = self.chance.random() < 0.65
        self.several_files = self.chance.random() < 0.6
        # At most one row that may be declined, so that it hides no other.
        self.rare = self.chance.choice(RARE) if self.chance.random() < 0.25 else None
        self.shared_keys, self.shared_helpers = [self.chance.getrandbits(48) for _ in range(2)], {}
        self.count = 0
        self.configuration, self.declarations, self.remote = [], [], []

    def number(self):
        self.count += 1
        return str(self.count)

    def drawn_from(self, key, make):
        outer, self.chance = self.chance, random.Random(key)
        text = make()
        self.chance = outer
        return text

    def part(self, make, *simpler):
        """What `make` gives, unless this part is cut down to one of the simpler texts."""
        key = self.chance.getrandbits(48)
        for index, text in enumerate(simpler):
            if (key, index) in self.cut:
                return text
        self.keys += [(key, index) for index in range(len(simpler))]
        return self.drawn_from(key, make)

    def choose(self, table, scope):
        met = {"": True, "barrier": scope.barrier, "return": scope.may_return, "loop": scope.in_loop}

        def fits(row):
            text = row.use + row.declare + row.configure
            return (met.get(row.needs, row is self.rare) and (self.configured or not ("$switch" in text or "$tunable" in text))
                    and (self.several_files or not row.remote))

        allowed = [row for row in table if fits(row)]
        return self.chance.choices(allowed, [row.weight for row in allowed])[0]

    def fill(self, text, scope, number, **given):
        def hole(match):
            if match[1]:
                return self.on(scope if match[1] == "on" else self.in_round(scope, number), self.fill(match[2], scope, number))
            if match[3] in given:
                return given[match[3]]() if callable(given[match[3]]) else given[match[3]]
            if match[3] == "round":
                return self.inside(self.in_round(scope, number))
            return getattr(self, match[3])(scope)

        return HOLE.sub(hole, text.replace("@", number))

    def declare(self, row, scope):
        """Writes what the row needs at file scope, and returns the number of this use."""
        number, outside = self.number(), Scope(scope.depth - 1)
        for text, place in ((row.configure, self.configuration), (row.declare, self.declarations), (row.remote, self.remote)):
            if text:
                place.append(self.fill(text, outside, number, body=lambda: self.body(scope)))
        return number

    def use(self, table, scope, **given):
        row = self.choose(table, scope)
        return self.fill(row.use, scope, self.declare(row, scope), **given)

    # The holes

    def fn(self, _):
        return "__device__ inline"

    def params(self, _):
        return PARAMS

    def at(self, scope):
        return f"trip({scope.at}, {self.number()})"

    def args(self, scope):
        return f"{self.at(scope)}, {self.uniform(scope)}, {self.value(scope)}"

    def switch(self, _):
        return self.switches.spell(self.chance.choice(self.switches.conditions))

    def tunable(self, _):
        return "GROUP"

    def uniform(self, scope):
        return self.chance.choice((*scope.uniform, *scope.uniform, "(int)(blockIdx.x + 1)", "4"))

    def varying(self, scope):
        return self.chance.choice((*scope.varying, "(int)threadIdx.x", "noise(threadIdx.x)"))

    def value(self, scope):
        def make():
            kind = self.chance.choices(("uniform", "varying", "index", "made"), (3, 4, 1.5, 3 * (scope.depth >= 0)))[0]
            if kind == "index":
                return self.use(rows.INDICES, scope)
            if kind == "made":
                return self.use(rows.VALUES, scope, x=lambda: self.value(scope.inner()), y=lambda: self.uniform(scope))
            return getattr(self, kind)(scope)

        return self.part(make, "1", "(int)threadIdx.x")

    def test(self, scope, value=None):
        value = value or self.value(scope.inner())
        return self.part(lambda: self.use(rows.TESTS if scope.depth >= 0 else rows.TESTS[:2], scope.inner(), x=value),
                         f"{value} % 3")

    def lanes(self, scope):
        return self.part(lambda: self.use(rows.LANES if scope.depth >= -1 else rows.LANES[:1], scope), "__ballot(1)")

    def site(self, scope):
        return self.part(lambda: self.use(rows.SITES, scope), f"met(__ballot(1), {self.at(scope)});")

    def statement(self, scope):
        return self.part(lambda: self.use(rows.STATEMENTS, scope) if scope.depth > 0 else self.site(scope),
                         "", f"met(__ballot(1), {self.at(scope)});")

    def block(self, scope):
        return self.statement(scope.inner())

    def inside(self, scope):
        """A site that shows a wrong mask here, and perhaps more."""
        site = self.part(lambda: self.site(scope), "")
        return site + "\n" + (self.statement(scope) if scope.depth > 0 and self.chance.random() < 0.5 else "")

    def in_round(self, scope, number):
        return scope.inner(at=f"trip({scope.at}, i{number})", in_loop=True)

    def on(self, scope, value):
        return self.use(rows.BRANCHES, scope, x=lambda: self.test(scope, value), y=value,
                        inside=lambda: self.inside(scope.inner()))

    def body(self, scope, uniform=(), varying=()):
        inner = Scope(scope.depth - 1, "at", ("u", *uniform), ("v", "v", *varying), may_return=True)
        return self.on(inner, "v") if self.chance.random() < 0.4 else self.inside(inner)

    def closure(self, scope):
        return self.body(scope, scope.uniform, scope.varying)

    def stored(self, scope):
        """A value reaches a branch through a place in memory."""
        row = self.choose(rows.PLACES, scope)
        number = self.declare(row, scope)
        lines, place = [self.fill(row.setup, scope, number)], self.fill(row.use, scope, number)

        def respelled(inner):
            wrapper = self.choose(rows.LVALUES, scope)
            own = self.declare(wrapper, scope)
            lines.append(self.fill(wrapper.setup, scope, own))
            return self.fill(wrapper.use, scope.inner(), own, x=inner)

        target = place
        for _ in range(self.chance.choice((0, 0, 1, 1, 2))):
            target = self.part(lambda inner=target: respelled(inner), target)
        value = self.value(scope)
        store = self.part(lambda: self.use(rows.STORES, scope, x=target, y=value), f"{target} = {value};")
        return "\n".join([*lines, store, self.on(scope, self.fill(row.read, scope, number) or place)])

    def calls(self, scope, call):
        """`call` makes the expression, given the scope that it stands in."""
        number = self.number()
        return self.fill(self.choose(rows.CALLERS, scope).use, scope, number, call=lambda: call(scope),
                         repeated=lambda: call(replace(self.in_round(scope, number), depth=scope.depth)))

    def called(self, scope):
        row = self.choose(rows.CALLEES, scope)
        number = self.declare(row, scope)
        setup = self.fill(row.setup, scope, number)
        return setup + "\n" + self.calls(scope, lambda place: self.fill(row.use, place, number))

    def shared(self, scope):
        """A call of a helper that other functions call too."""
        key = self.chance.choice(self.shared_keys)
        if key not in self.shared_helpers:
            self.shared_helpers[key] = name = f"common{self.number()}"
            body = self.drawn_from(key, lambda: self.body(Scope(1)))
            self.declarations.append(f"__device__ inline void {name}({PARAMS})\n{{\n{body}\n}}")
        return self.calls(scope, lambda place: f"{self.shared_helpers[key]}({self.args(place)})")

    # The files

    def kernel_body(self):
        waits = self.chance.random() < 0.7
        scope = Scope(self.chance.choice((1, 2, 2, 3)), "0u", ("n", "in[3]"), ("in[threadIdx.x]",), waits, not waits)
        statements = [self.statement(scope) for _ in range(self.chance.randint(2, 3))]
        return "\n".join([*statements, "met(__ballot(1), 0);", "__syncthreads();" * waits])

    def launch(self, kernel):
        opening = "<< <" if self.chance.random() < 0.1 else "<<<"
        return f"{kernel}{opening}1, {self.chance.choice(SHAPES)}>>>(device_noise(), {self.chance.choice((1, 2, 4, 5, 8))});\ncheck();"

    def tree(self):
        body, signature = self.kernel_body(), "(const int *in, int n)"
        template = self.chance.random() < 0.3
        head, kernel = "template <int N> " * template + "__global__ void kernel" + signature, "kernel" + "<1>" * template
        instance = f"template __global__ void {kernel}(const int *, int);" * template
        units, starts = {}, [self.launch(kernel)]

        def add_unit(name, text):
            units[f"src/{name}.cu"] = text
            starts.append(f"start_{name}();")
            return name

        def other_shape():
            return add_unit("launcher", f'#include "../claims.cuh"\n{head};\nvoid start_launcher()\n{{\n{self.launch(kernel)}\n}}')

        def other_configuration():
            units["src/variant_config.h"] = self.switches.set_in_source(self.chance.choice(self.switches.conditions))
            return add_unit("variant", f'#include "variant_config.h"\n#include "../include/helpers.cuh"\n'
                                       f"__global__ void variant{signature} {{ work(in, n); }}\n"
                                       f"void start_variant()\n{{\n{self.launch('variant')}\n}}")

        if self.several_files and self.chance.random() < 0.4:
            if self.part(other_shape, "") and template and self.chance.random() < 0.5:
                del starts[0]
        if self.several_files and self.configured and self.chance.random() < 0.4 and self.part(other_configuration, ""):
            self.declarations.append(f"__device__ inline void work{signature}\n{{\n{body}\n}}")
            # Each unit has its own meaning of these names.
            self.declarations = ["namespace {", *self.declarations, "}"]
            body = "work(in, n);"
        prototypes = [f"void {start}" for start in starts if start.startswith("start_")]
        main = "\n".join([head, "{", body, "}", instance, *prototypes, "int main()", "{", *starts, "return 0;", "}"])
        return self.lay_out(main, units)

    def hide_header(self, files):
        """Some units find the header only through the build's -Iinclude, and it may have a namesake."""
        for name in sorted(files):
            if self.chance.random() < 0.2:
                files[name] = re.sub(r'"[./]*include/helpers.cuh"', "<helpers.cuh>", files[name])
        if self.chance.random() < 0.2:
            files["attic/helpers.cuh"] = "#pragma once\n__device__ inline int retired(int a) { return a; }"

    def lay_out(self, main, units):
        code = "\n".join([*self.configuration, *self.declarations, *self.remote, main])
        defaults = [f"#ifndef {name}\n#define {name} {value}\n#endif"
                    for name, value in {**self.switches.defaults, "GROUP": 32}.items() if name in code]
        configuration = "\n".join(defaults + self.configuration)
        declarations = "\n".join([*["#include <unseen_library.h>"][:"library::" in code],
                                  *(text.split("\n")[0] + ";" for text in self.remote), *self.declarations])
        if self.several_files:
            files = {"include/config.h": f"#ifndef CONFIG_H\n#define CONFIG_H\n{configuration}\n#endif",
                     "include/helpers.cuh": f'#pragma once\n#include "../claims.cuh"\n#include "config.h"\n{declarations}',
                     "main.cu": f'#include "include/helpers.cuh"\n{main}', **units}
            if self.remote:
                files["src/remote.cu"] = "\n".join(['#include "../include/helpers.cuh"', *self.remote])
            self.hide_header(files)
        else:
            files = {"main.cu": f'#include "claims.cuh"\n{configuration}\n{declarations}\n{main}'}
        builds = []
        for build in self.switches.builds:
            used = {name: value for name, value in build.items() if name in code}
            builds += [used][:used not in builds]
        return Tree({"claims.cuh": CLAIMS, **{name: indented(text) for name, text in files.items()}}, builds, self.keys)


def generate(seed, cut=frozenset()):
    return Writer(seed, cut).tree()


def shrink(seed, still_fails):
    """The tree of this seed without each part that the failure does not need."""
    cut, tried, tree = set(), set(), generate(seed)
    while key := next((key for key in tree.keys if key not in tried), None):
        tried.add(key)
        smaller = generate(seed, cut | {key})
        if smaller.files != tree.files and still_fails(smaller):
            cut.add(key)
            tree = smaller
    return tree
