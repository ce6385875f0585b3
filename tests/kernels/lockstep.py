"""A small language of legacy CUDA kernels. Each node can spell itself, and run itself as a warp in lockstep.

Running is the definition of the right mask: lanes part at a branch and meet at the end of its statement,
and a lane that jumps is absent until the jump's target. An expression maps a set of lanes to
{lane: value}; a statement maps it to the lanes that reach its end. All values are 32-bit and unsigned.
"""

import operator
from collections import defaultdict
from dataclasses import dataclass

WORD = 0xFFFFFFFF


class Unusable(Exception):
    """The program runs too long, or is not valid C++."""


class Frame:
    """One call of a function by one warp."""

    def __init__(self, warp, variables):
        self.warp = warp
        self.variables = defaultdict(dict, variables)
        self.absent = defaultdict(set)  # "break", "continue", "return" or a label: the lanes on their way there

    def read(self, name, lanes):
        source = self.variables.get(name) or self.warp.builtins.get(name, {})
        if not lanes <= source.keys():
            raise Unusable(f"{name} has no value")
        return {lane: source[lane] for lane in lanes}

    def split(self, condition, lanes):
        yes = {lane for lane, value in condition.value(self, lanes).items() if value}
        return yes, lanes - yes

    def run(self, statements, lanes):
        for statement in statements:
            if lanes:
                self.warp.spend()
                lanes = statement.run(self, lanes)
        return lanes

    def catch(self, target, body):
        """Returns the result of `body`, and the lanes that jumped to `target` within it."""
        outer = self.absent.pop(target, set())
        result = body()
        arrived, self.absent[target] = self.absent[target], outer
        return result, arrived


def noise(seed):
    """As in check.cuh."""
    mixed = (seed + 1) * 2654435761 & WORD
    return ((mixed ^ mixed >> 15) * 2246822519 & WORD) >> 24


def indent(lines):
    return [line if line.startswith("#") else "    " + line for line in lines]


def spell(statements):
    return [line for statement in statements for line in statement.lines()]


def braced(head, statements, bare=False, tail=""):
    if bare and len(statements) == 1 and statements[0].simple:
        return [head, *indent(spell(statements))]
    return [f"{head} {{".lstrip(), *indent(spell(statements)), "}" + tail]


class Expression:
    is_truth = False

    def number(self):
        """Spelled with the type `unsigned`."""
        return f"unsigned({self.bare()})" if self.is_truth else self.text()

    def text(self):
        return self.bare()


class Compound(Expression):
    def text(self):
        return f"({self.bare()})"


@dataclass
class Constant(Expression):
    amount: int

    def bare(self):
        return f"{self.amount}u"

    def value(self, frame, lanes):
        return dict.fromkeys(lanes, self.amount)


@dataclass
class Name(Expression):
    name: str

    def bare(self):
        return self.name

    def value(self, frame, lanes):
        return frame.read(self.name, lanes)


@dataclass
class Count(Name):
    def bare(self):
        return self.name + "++"

    def value(self, frame, lanes):
        before = frame.read(self.name, lanes)
        frame.variables[self.name].update({lane: value + 1 for lane, value in before.items()})
        return before


UNARY = {"!{}": operator.not_, "unsigned(noise({}))": noise, "unsigned((unsigned char){})": lambda x: x & 255,
         "unsigned(in[{} & 1023u])": lambda x: noise(x & 1023), "unsigned(__popc({}))": int.bit_count}


@dataclass
class Unary(Expression):
    form: str
    operand: Expression

    @property
    def is_truth(self):
        return self.form == "!{}"

    def bare(self):
        return self.form.format(self.operand.number())

    def value(self, frame, lanes):
        return {lane: int(UNARY[self.form](x)) for lane, x in self.operand.value(frame, lanes).items()}


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor, "&": operator.and_,
              "|": operator.or_}
COMPARISONS = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
SCALINGS = {"%": operator.mod, "/": operator.floordiv, ">>": operator.rshift}


@dataclass
class Binary(Compound):
    sign: str
    left: Expression
    right: Expression

    @property
    def is_truth(self):
        return self.sign in COMPARISONS

    def bare(self):
        return f"{self.left.number()} {self.sign} {self.right.number()}"

    def value(self, frame, lanes):
        apply = ARITHMETIC.get(self.sign) or COMPARISONS[self.sign]
        left, right = self.left.value(frame, lanes), self.right.value(frame, lanes)
        return {lane: apply(left[lane], right[lane]) & WORD for lane in lanes}


@dataclass
class Scaled(Compound):
    sign: str
    operand: Expression
    amount: int

    def bare(self):
        return f"{self.operand.number()} {self.sign} {self.amount}u"

    def value(self, frame, lanes):
        return {lane: SCALINGS[self.sign](x, self.amount) for lane, x in self.operand.value(frame, lanes).items()}


@dataclass
class Logic(Compound):
    sign: str
    left: Expression
    right: Expression
    macro: bool = False
    is_truth = True

    def bare(self):
        if self.macro:
            return f"{'BOTH' if self.sign == '&&' else 'EITHER'}({self.left.bare()}, {self.right.bare()})"
        return f"{self.left.text()} {self.sign} {self.right.text()}"

    def value(self, frame, lanes):
        yes, no = frame.split(self.left, lanes)
        more_yes, more_no = frame.split(self.right, yes if self.sign == "&&" else no)
        true = (yes | more_yes) - more_no
        return {lane: int(lane in true) for lane in lanes}


@dataclass
class Choice(Compound):
    condition: Expression
    first: Expression
    second: Expression
    macro: bool = False

    def bare(self):
        form = "PICK({}, {}, {})" if self.macro else "{} ? {} : {}"
        return form.format(self.condition.text(), self.first.number(), self.second.number())

    def value(self, frame, lanes):
        yes, no = frame.split(self.condition, lanes)
        return self.first.value(frame, yes) | self.second.value(frame, no)


@dataclass
class Vote(Expression):
    spelling: str  # holds "ballot", "any" or "all"
    operand: Expression

    @property
    def is_truth(self):
        return "ballot" not in self.spelling.lower()

    def bare(self):
        return f"{self.spelling}({self.operand.bare()})"

    def value(self, frame, lanes):
        yes, no = frame.split(self.operand, lanes)
        frame.warp.sites_run += bool(lanes)
        if self.is_truth:
            return dict.fromkeys(lanes, int(bool(yes) if "any" in self.spelling else not no))
        return dict.fromkeys(lanes, sum(1 << lane for lane in yes))


@dataclass
class FromLeader(Expression):
    operand: Expression
    macro: bool = False

    def bare(self):
        return ("FROM_LEADER({})" if self.macro else "__shfl({}, __ffs(__ballot(1)) - 1)").format(self.operand.number())

    def value(self, frame, lanes):
        frame.warp.sites_run += bool(lanes)
        values = self.operand.value(frame, lanes)
        return dict.fromkeys(lanes, values[min(lanes)]) if lanes else {}


@dataclass
class FromPartner(Compound):
    """The value of lane ^ distance, or 0 if that lane is absent."""

    operand: Expression
    distance: int

    def bare(self):
        return (f"__shfl_xor({self.operand.number()}, {self.distance}) * "
                f"(__ballot(1) >> (log_index() % 32u ^ {self.distance}u) & 1u)")

    def value(self, frame, lanes):
        frame.warp.sites_run += bool(lanes)
        values = self.operand.value(frame, lanes)
        return {lane: values.get(lane ^ self.distance, 0) for lane in lanes}


@dataclass
class Call(Expression):
    name: str
    callee: str
    arguments: tuple  # of Expression; a missing second one is DEFAULT_ARGUMENT
    DEFAULT_ARGUMENT = 5

    def bare(self):
        return f"{self.callee}({', '.join(argument.number() for argument in self.arguments)})"

    def value(self, frame, lanes):
        given = (*self.arguments, Constant(self.DEFAULT_ARGUMENT))
        values = {name: argument.value(frame, lanes) for name, argument in zip("ab", given)}
        return frame.warp.call(self.name, values, lanes)


class Statement:
    simple = False  # may stand as a body without braces


@dataclass
class Assign(Statement):
    name: str
    source: Expression
    simple = True

    def bare(self):
        return f"{self.name} = {self.source.bare()}"

    def lines(self):
        return [self.bare() + ";"]

    def run(self, frame, lanes):
        frame.variables[self.name].update(self.source.value(frame, lanes))
        return lanes


class AssignThroughPointer(Assign):
    def lines(self):
        return [f"store(&{self.name}, {self.source.number()});"]


class AssignBallotInPtx(Assign):
    def lines(self):
        return ['asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.ballot.b32 %0, p; }"',
                f'             : "=r"({self.name}) : "r"({self.source.number()}));']

    def run(self, frame, lanes):
        return Assign(self.name, Vote("ballot", self.source)).run(frame, lanes)


@dataclass
class Jump(Statement):
    target: str  # "break", "continue" or a label
    simple = True

    def lines(self):
        return [f"{self.target};" if self.target in ("break", "continue") else f"goto {self.target};"]

    def run(self, frame, lanes):
        frame.absent[self.target] |= lanes
        return set()


@dataclass
class Return(Statement):
    result: Expression
    from_kernel: bool

    @property
    def simple(self):
        return not self.from_kernel

    def lines(self):
        if self.from_kernel:
            return [f"equal({self.result.number()}, wanted[log_index()]);", "return;"]
        return [f"return {self.result.bare()};"]

    def run(self, frame, lanes):
        return frame.run([Assign("result", self.result), Jump("return")], lanes)


@dataclass
class ReturnIf(Statement):
    condition: Expression
    result: Expression
    simple = True

    def lines(self):
        return [f"RETURN_IF({self.condition.bare()}, {self.result.bare()});"]

    def run(self, frame, lanes):
        return If(self.condition, [Return(self.result, False)], []).run(frame, lanes)


class Barrier(Statement):
    def lines(self):
        return ["__syncthreads();"]

    def run(self, frame, lanes):
        return lanes


@dataclass
class If(Statement):
    condition: Expression
    then: list
    otherwise: list
    bare: bool = False
    keyword: str = "if"

    def lines(self):
        lines = braced(f"{self.keyword} ({self.condition.bare()})", self.then, self.bare)
        if not self.otherwise:
            return lines
        if len(self.otherwise) == 1 and isinstance(self.otherwise[0], If):
            first, *rest = self.otherwise[0].lines()
            first = "else " + first
        else:
            first, *rest = braced("else", self.otherwise, self.bare)
        return lines[:-1] + ["} " + first] + rest if lines[-1] == "}" else lines + [first] + rest

    def run(self, frame, lanes):
        yes, no = frame.split(self.condition, lanes)
        return frame.run(self.then, yes) | frame.run(self.otherwise, no)


@dataclass
class Loop(Statement):
    form: str  # "for", "unrolled", "REPEAT", "while", "do" or "forever"
    counter: str
    limit: Expression
    stride: Expression
    body: list
    bare: bool = False

    def condition(self):
        counted_in_condition = self.form in ("while", "do", "forever")
        return Binary("<", (Count if counted_in_condition else Name)(self.counter), Scaled("%", self.limit, 4))

    def step(self):
        extra = Scaled("%", self.stride, 2) if self.form == "for" else Constant(0)
        return Assign(self.counter, Binary("+", Name(self.counter), Binary("+", Constant(1), extra)))

    def lines(self):
        counter, condition = self.counter, self.condition().bare()
        step = self.step().bare() if self.form == "for" else f"++{counter}"
        heading = f"for (unsigned {counter} = 0; {condition}; {step})"
        return {
            "for": braced(heading, self.body, self.bare),
            "unrolled": ["#pragma unroll 2", *braced(heading, self.body, self.bare)],
            "REPEAT": braced(f"REPEAT({counter}, {Scaled('%', self.limit, 4).bare()})", self.body, self.bare),
            "while": [f"{counter} = 0;", *braced(f"while ({condition})", self.body, self.bare)],
            "do": [f"{counter} = 0;", *braced("do", self.body, tail=f" while ({condition});")],
            "forever": [f"{counter} = 0;",
                        *braced("for (;;)", [If(Unary("!{}", self.condition()), [Jump("break")], [], True), *self.body])],
        }[self.form]

    def run(self, frame, lanes):
        def trips():
            inside, done = Assign(self.counter, Constant(0)).run(frame, lanes), set()
            skip_test = self.form == "do"
            while inside:
                if not skip_test:
                    inside, leaving = frame.split(self.condition(), inside)
                    done |= leaving
                skip_test = False
                ended, continued = frame.catch("continue", lambda: frame.run(self.body, inside))
                inside = ended | continued
                if self.form in ("for", "unrolled", "REPEAT"):
                    self.step().run(frame, inside)
            return done

        return set.union(*frame.catch("break", trips))


@dataclass
class Arm:
    labels: tuple  # numbers, and None for `default`
    body: list


@dataclass
class Switch(Statement):
    selector: Expression
    arms: list

    def lines(self):
        lines = [f"switch ({Scaled('%', self.selector, 6).bare()}) {{"]
        for arm in self.arms:
            lines += ["default:" if label is None else f"case {label}:" for label in arm.labels]
            lines += indent(spell(arm.body) or [";"])
        return lines + ["}"]

    def run(self, frame, lanes):
        listed = {label for arm in self.arms for label in arm.labels}
        entry = {lane: value % 6 if value % 6 in listed else None
                 for lane, value in self.selector.value(frame, lanes).items()}

        def arms():
            falling = set()
            for arm in self.arms:
                falling = frame.run(arm.body, falling | {lane for lane in lanes if entry[lane] in arm.labels})
            return falling | {lane for lane in lanes if entry[lane] not in listed}

        return set.union(*frame.catch("break", arms))


@dataclass
class Labelled(Statement):
    """Statements, and after them the label that they may jump to."""

    label: str
    body: list

    def lines(self):
        return [*spell(self.body), f"{self.label}:;"]

    def run(self, frame, lanes):
        return set.union(*frame.catch(self.label, lambda: frame.run(self.body, lanes)))
