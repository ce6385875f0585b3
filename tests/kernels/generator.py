"""Makes a random legacy program from a seed, with the results that lockstep.py computes for it built in.

The variables a and b often start out the same in all lanes and c never does, so conditions of every kind
occur. Each function folds what its warp operations return into h, which is its result.
"""

import itertools
import random
import re
from dataclasses import dataclass

import lockstep as ls

FEATURES = ("loops", "jumps", "goto", "switch", "operators", "helpers", "classes", "macros", "ptx", "shapes")

DEFINITIONS = {
    "PICK": "#define PICK(test, first, second) ((test) ? (first) : (second))",
    "BOTH": "#define BOTH(first, second) ((first) && (second))",
    "EITHER": "#define EITHER(first, second) ((first) || (second))",
    "WHEN": "#define WHEN(test) if (test)",
    "REPEAT": "#define REPEAT(counter, limit) for (unsigned counter = 0; counter < (limit); ++counter)",
    "RETURN_IF": "#define RETURN_IF(test, result) do { if (test) return (result); } while (0)",
    "BALLOT": "#define BALLOT(test) __ballot(test)",
    "FROM_LEADER": "#define FROM_LEADER(value) __shfl(value, __ffs(__ballot(1)) - 1)",
    "store": "__device__ void store(unsigned *place, unsigned value)\n{\n    *place = value;\n}",
    "ptx_ballot": '''__device__ unsigned ptx_ballot(unsigned test)
{
    unsigned lanes;
    asm volatile("{\\n\\t.reg .pred p;\\n\\t"
                 "setp.ne.u32 p, %1, 0;\\n\\t"
                 "vote.ballot.b32 %0, p;\\n\\t}"
                 : "=r"(lanes)
                 : "r"(test));
    return lanes;
}''',
}

# How each kind of helper is opened, closed and called.
PARAMETERS = "unsigned a, unsigned b"
HELPER_FORMS = {
    "plain": (f"__device__ unsigned NAME({PARAMETERS})", "", "NAME"),
    "declared": (f"static __device__ unsigned NAME(unsigned, unsigned);\nstatic __device__ unsigned NAME({PARAMETERS})",
                 "", "NAME"),
    "defaulted": (f"__device__ inline unsigned NAME({PARAMETERS} = {ls.Call.DEFAULT_ARGUMENT})", "", "NAME"),
    "template": ("template <typename T> __device__ T NAME(T a, T b)", "", "NAME"),
    "member": (f"template <int N> struct NAME {{\nstatic __device__ unsigned apply({PARAMETERS})", "\n};", "NAME<1>::apply"),
    "functor": (f"struct NAME {{\n__device__ unsigned operator()({PARAMETERS}) const", "\n};", "NAME()"),
}


@dataclass
class Function:
    name: str
    form: str  # of HELPER_FORMS, or "kernel"
    start: ls.Expression  # the first value of c
    body: list

    def statements(self):
        return [ls.Assign("c", self.start), ls.Assign("h", ls.Constant(0)), *self.body,
                ls.Return(ls.Name("h"), self.form == "kernel")]

    def text(self):
        lines = ls.spell(self.statements())
        counters = sorted(set(re.findall(r"^ *(i\d+) = 0;", "\n".join(lines), re.M)))
        lines.insert(0, f"unsigned {', '.join(['c', 'h', *counters])};")
        opening, closing, _ = HELPER_FORMS.get(self.form, (f"__global__ void NAME(const int *in, {PARAMETERS})", "", ""))
        return "\n".join([opening.replace("NAME", self.name), "{", *ls.indent(lines), "}" + closing])


class Warp:
    def __init__(self, program, block, first_thread):
        width, height = program.shape
        self.functions = {function.name: function for function in program.functions}
        self.lanes = set(range(min(32, width * height - first_thread)))
        self.builtins = {"threadIdx.x": {lane: (first_thread + lane) % width for lane in self.lanes},
                         "threadIdx.y": {lane: (first_thread + lane) // width for lane in self.lanes},
                         "blockIdx.x": dict.fromkeys(self.lanes, block)}
        self.sites_run = 0
        self.steps_left = 1500

    def spend(self):
        self.steps_left -= 1
        if self.steps_left < 0:
            raise ls.Unusable("it runs too long")

    def call(self, name, arguments, lanes):
        if name not in self.functions:
            raise ls.Unusable(f"there is no {name}")
        frame = ls.Frame(self, arguments)
        frame.run(self.functions[name].statements(), lanes)
        return frame.read("result", lanes)


@dataclass
class Program:
    functions: list  # the kernel last
    shape: tuple
    arguments: tuple
    BLOCKS = 2

    def results(self):
        """For each log_index() of check.cuh."""
        results, sites_run = [], 0
        for block, first in itertools.product(range(self.BLOCKS), range(0, self.shape[0] * self.shape[1], 32)):
            warp = Warp(self, block, first)
            arguments = {name: dict.fromkeys(warp.lanes, value) for name, value in zip("ab", self.arguments)}
            values = warp.call("kernel", arguments, warp.lanes)
            results += [values.get(lane, 0) for lane in range(32)]
            sites_run += warp.sites_run
        if not sites_run:
            raise ls.Unusable("no warp operation runs")
        return results

    def text(self):
        results = self.results()
        code = "\n\n".join(function.text() for function in self.functions)
        used = [text for name, text in DEFINITIONS.items() if re.search(rf"\b{name} ?\(", code)]
        launch = f"kernel<<<{self.BLOCKS}, dim3{self.shape}>>>(in, {self.arguments[0]}, {self.arguments[1]});"
        return "\n\n".join([
            '#include "check.cuh"',
            f"__device__ const unsigned wanted[] = {{{', '.join(f'{value}u' for value in results)}}};",
            *used, code,
            f"int main()\n{{\n    const int *in = device_noise();\n    {launch}\n    check();\n}}\n"])


class Generator:
    def __init__(self, chance, features):
        self.chance, self.features = chance, features
        self.numbers = itertools.count(1)
        self.helpers = []
        self.names, self.in_kernel, self.may_return = [], False, True
        self.shape = self.pick((3, (64, 1)), (1, (32, 1)), (1, (48, 1), "shapes"), (1, (16, 4), "shapes"),
                               (1, (32, 2), "shapes"), (1, (8, 5), "shapes"), (1, (96, 1), "shapes"))

    def pick(self, *options):
        """Each option is a weight, a value, and the features that it needs."""
        allowed = [option for option in options if set(option[2:]) <= self.features]
        return self.chance.choices([option[1] for option in allowed], [option[0] for option in allowed])[0]

    def maybe(self, probability, feature=None):
        return self.chance.random() < probability and (feature is None or feature in self.features)

    def leaf(self):
        thread = ls.Name("threadIdx.x")
        return self.pick((8, ls.Name(self.chance.choice(self.names))), (2, thread), (1, ls.Scaled("/", thread, 32)),
                         (1, ls.Name("blockIdx.x")), (2 * (self.shape[1] > 1), ls.Name("threadIdx.y")),
                         (1, ls.Constant(self.chance.randrange(40))))

    def number(self, depth):
        if depth <= 0:
            return self.leaf()
        inner, choice = (lambda: self.number(depth - 1)), self.chance.choice
        forms = [form for form in ls.UNARY if self.in_kernel or "in[" not in form]
        return self.pick(
            (3, self.leaf),
            (3, lambda: ls.Binary(choice(list(ls.ARITHMETIC)), inner(), inner())),
            (2, lambda: ls.Scaled(choice(list(ls.SCALINGS)), inner(), choice((2, 3, 4, 5, 8, 16)))),
            (2, lambda: ls.Unary(choice(forms), inner())),
            (3, lambda: self.site(depth)),
            (2, lambda: ls.Choice(self.condition(depth - 1), self.site(depth), inner(), self.maybe(0.3, "macros")),
             "operators"),
        )()

    def condition(self, depth):
        inner, choice = (lambda: self.condition(depth - 1)), self.chance.choice
        return self.pick(
            (4, lambda: ls.Scaled("%", self.number(depth), choice((2, 3, 5)))),
            (2, lambda: ls.Binary(choice(list(ls.COMPARISONS)), self.number(depth), self.leaf())),
            (1, lambda: ls.Binary("<", ls.Name("threadIdx.x"), ls.Constant(choice((8, 16, 31, 32, 33, 40))))),
            (depth > 0, lambda: ls.Vote(choice(("__any", "__all")), inner())),
            (2 * (depth > 0), lambda: ls.Logic(choice(("&&", "||")), inner(), self.condition(depth), self.maybe(0.3, "macros")),
             "operators"),
        )()

    def site(self, depth):
        def ballot():
            spelling = self.pick((4, "__ballot"), (2, "BALLOT", "macros"), (1, "ptx_ballot", "ptx"))
            return ls.Vote(spelling, self.condition(depth - 1) if self.maybe(0.5) else ls.Constant(1))

        def call():
            helper = self.chance.choice(self.helpers)
            count = 1 if helper.form == "defaulted" and self.maybe(0.6) else 2
            return ls.Call(helper.name, HELPER_FORMS[helper.form][2].replace("NAME", helper.name),
                           tuple(self.number(depth - 1) for _ in range(count)))

        return self.pick(
            (5, ballot),
            (1, lambda: ls.FromLeader(self.number(depth - 1), self.maybe(0.4, "macros"))),
            (1, lambda: ls.FromPartner(self.number(depth - 1), self.chance.choice((1, 2, 7, 16)))),
            (5 * bool(self.helpers), call),
        )()

    def fold(self):
        folded = self.site(1) if self.maybe(0.7) else self.number(2)
        return ls.Assign("h", ls.Binary("+", ls.Binary("*", ls.Name("h"), ls.Constant(31)), folded))

    def assign(self):
        kind = self.pick((5, ls.Assign), (1, ls.AssignThroughPointer), (2, ls.AssignBallotInPtx, "ptx"))
        return kind(self.chance.choice("abc"), self.number(self.chance.randrange(3)))

    def jump(self, targets):
        if self.may_return and (not targets or self.maybe(0.25)):
            return ls.Return(ls.Binary("+", ls.Name("h"), self.number(1)), self.in_kernel)
        return ls.Jump(self.chance.choice(targets)) if targets else self.fold()

    def branch(self, depth, targets):
        otherwise = self.pick((3, list), (2, lambda: self.block(depth - 1, targets)),
                              (1, lambda: [self.branch(depth - 1, targets)]))()
        return ls.If(self.condition(1), self.block(depth - 1, targets), otherwise, self.maybe(0.5),
                     "WHEN" if self.maybe(0.2, "macros") else "if")

    def guarded_jump(self, targets):
        if not self.in_kernel and self.maybe(0.3, "macros") and self.may_return:
            return ls.ReturnIf(self.condition(1), self.number(1))
        return ls.If(self.condition(1), [self.fold()][:self.maybe(0.4)] + [self.jump(targets)], [], self.maybe(0.7))

    def loop(self, depth, targets):
        form = self.pick((3, "for"), (1, "unrolled"), (2, "while"), (2, "do"), (1, "forever", "jumps"), (2, "REPEAT", "macros"))
        counter, limit, stride = f"i{next(self.numbers)}", self.number(1), self.number(1)
        self.names.append(counter)
        body = self.block(depth - 1, sorted({*targets, "break", "continue"}))
        self.names.pop()
        return ls.Loop(form, counter, limit, stride, body, self.maybe(0.5))

    def switch(self, depth, targets):
        labels = self.chance.sample([0, 1, 2, 3, 4, None], self.chance.randint(2, 5))
        arms = []
        while labels:
            count = self.pick((3, 1), (1, 2))
            body = self.block(min(depth - 1, 1), sorted({*targets, "break"}))
            arms.append(ls.Arm(tuple(labels[:count]), body + [ls.Jump("break")][:self.maybe(0.6)]))
            labels = labels[count:]
        return ls.Switch(self.number(1), arms)

    def labelled(self, depth, targets):
        label = f"label{next(self.numbers)}"
        skip = ls.If(self.condition(1), [ls.Jump(label)], [], True)
        return ls.Labelled(label, [skip][:self.maybe(0.5)] + self.block(depth - 1, [*targets, label, label]) + [self.fold()])

    def block(self, depth, targets):
        nests = depth > 0
        return [self.pick((4, self.fold), (2, self.assign),
                          (2, lambda: self.guarded_jump(targets), "jumps"),
                          (4 * nests, lambda: self.branch(depth, targets)),
                          (3 * nests, lambda: self.loop(depth, targets), "loops"),
                          (2 * nests, lambda: self.switch(depth, targets), "switch"),
                          (2 * nests, lambda: self.labelled(depth, targets), "goto"))()
                for _ in range(self.chance.randint(1, 3))]

    def function(self, name, form, depth):
        self.in_kernel, self.names = form == "kernel", list("abc")
        # Lanes that a mask names by mistake hang at a barrier; all must reach it, so none may return early.
        self.may_return = not self.in_kernel or self.maybe(0.4)
        body = self.block(depth, []) + [ls.Barrier()][:not self.may_return] + self.block(depth - 1, []) + [self.fold()]
        start = ls.Unary("unsigned(noise({}))", ls.Binary("+", ls.Name("threadIdx.x"), ls.Name("a")))
        return Function(name, form, start, body)

    def program(self):
        for number in range(self.chance.randint(1, 3) if "helpers" in self.features else 0):
            form = self.pick((2, "plain"), (1, "declared"), (1, "defaulted"), (1, "template"),
                             (1, "member", "classes"), (1, "functor", "classes"))
            self.helpers.append(self.function(f"helper{number}", form, 2))
        return Program([*self.helpers, self.function("kernel", "kernel", 3)], self.shape,
                       (self.chance.randrange(8), self.chance.randrange(64)))


def generate(seed, without=()):
    """Each seed leaves out some features, so that one fault does not hide the others."""
    chance = random.Random(seed)
    features = {feature for feature in FEATURES if chance.random() < 0.65} - set(without)
    while True:
        program = Generator(chance, features).program()
        try:
            program.results()
            return program
        except ls.Unusable:
            continue
