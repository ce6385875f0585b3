#!/usr/bin/env python3
"""Checks the trial run's integer and warp instructions against a GPU.

Each instruction gets a PTX kernel that feeds it 1,024 sets of operands (edge cases, small numbers and random
bits) and folds the results into a checksum. Run on a machine with a GPU, this script records the checksums in
instructions.json. test_trial.py then runs the same kernels with `check --run`, where each one takes a mask of 0
if its checksum differs.
"""

import ctypes
import json
from pathlib import Path

RECORD = Path(__file__).with_suffix(".json")
EDGES = [0, 1, 2, 7, 8, 15, 16, 31, 32, 33, 63, 64, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 0x7fffff,
         0x800000, 0xffffff, 0x7fffffff, 0x80000000, 0xffffffff, 1 << 32, (1 << 63) - 1, 1 << 63, -1, -2, -32, -0x8000]
INTEGERS = [kind + bits for kind in "us" for bits in ("16", "32", "64")]
WORDS = [name for name in INTEGERS if name[1:] != "16"]
BITS = ["b16", "b32", "b64"]
SIGNS = ("u32", "s32")


def forms():
    """PTX in which d is the result and a, b, c and e are operands, each with its width after it."""
    def plain(name, kind, count, result=None):
        bits = kind[1:]
        return f"{name}.{kind} d{result or bits}, " + ", ".join(letter + bits for letter in "abc"[:count])

    for kind in INTEGERS:
        n = kind[1:]
        yield from (plain(name, kind, 2) for name in ("add", "sub", "mul.lo", "mul.hi", "min", "max"))
        yield from (plain(name, kind, 3) for name in ("mad.lo", "mad.hi", "sad"))
        # The manual leaves a division by zero open.
        yield from (f"setp.eq.b{n} p, b{n}, 0; selp.b{n} b{n}, 3, b{n}, p; {plain(name, kind, 2)}" for name in ("div", "rem"))
        yield f"shr.{kind} d{n}, a{n}, b32"
        yield from (f"setp.{test}.{kind} p, a{n}, b{n}; selp.b32 d32, 5, 9, p" for test in ("eq", "ne", "lt", "le", "gt", "ge"))
        yield f"set.lt.u32.{kind} d32, a{n}, b{n}"
        yield f"slct.{kind}.s32 d{n}, a{n}, b{n}, c32"
        if n != "64":
            yield plain("mul.wide", kind, 2, 2 * int(n))
            yield f"mad.wide.{kind} d{2 * int(n)}, a{n}, b{n}, c{2 * int(n)}"
        if kind[0] == "s":
            yield from (plain(name, kind, 1) for name in ("abs", "neg"))
        for to in [*INTEGERS, "u8", "s8"]:
            wide = max(int(to[1:]), 16)
            yield f"cvt.{to}.{kind} d{wide}, a{n}"
            if int(to[1:]) < int(n) or (to[0] != kind[0] and (to[0] == "u" or to[1:] == n)):
                yield f"cvt.sat.{to}.{kind} d{wide}, a{n}"
    for kind in WORDS:
        n = kind[1:]
        yield from (plain(name, kind, 1, 32) for name in ("bfind", "bfind.shiftamt"))
        yield f"and.b32 b32, b32, 255; and.b32 c32, c32, 255; bfe.{kind} d{n}, a{n}, b32, c32"
        for first, then in (("add", "addc"), ("sub", "subc")):
            yield f"{first}.cc.{kind} a{n}, a{n}, b{n}; {then}.cc.{kind} c{n}, c{n}, e{n}; {then}.{kind} d{n}, a{n}, c{n}"
        yield f"mad.lo.cc.{kind} e{n}, a{n}, b{n}, c{n}; madc.hi.cc.{kind} c{n}, a{n}, b{n}, e{n}; addc.{kind} d{n}, c{n}, 0"
        yield f"sub.cc.{kind} a{n}, a{n}, b{n}; addc.{kind} d{n}, a{n}, 0"
    for kind in BITS:
        n = kind[1:]
        yield from (plain(name, kind, 2) for name in ("and", "or", "xor"))
        yield from (plain(name, kind, 1) for name in ("not", "cnot"))
        yield f"shl.{kind} d{n}, a{n}, b32"
        if n != "16":
            yield from (plain(name, kind, 1, 32) for name in ("popc", "clz"))
            yield plain("brev", kind, 1)
            yield f"and.b32 c32, c32, 255; and.b32 e32, e32, 255; bfi.{kind} d{n}, a{n}, b{n}, c32, e32"
            yield f"mov.{kind} {{a{int(n) // 2}, b{int(n) // 2}}}, c{n}; mov.{kind} d{n}, {{b{int(n) // 2}, a{int(n) // 2}}}"
    yield from (plain(name, "s32", 2) for name in ("add.sat", "sub.sat", "min.relu", "max.relu"))
    yield from (plain(name, "s32", 3) for name in ("mad.hi.sat", "mad24.hi.sat"))
    yield from (f"{name}.{kind} d32, a32, b32" for name in ("add", "min", "max") for kind in ("u16x2", "s16x2"))
    yield from (f"lop3.b32 d32, a32, b32, c32, {table}" for table in (0x1a, 0x80, 0x96, 0xe8))
    yield from (f"prmt.b32{mode} d32, a32, b32, c32" for mode in ("", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16"))
    yield "and.b32 b32, b32, 31; rem.s32 c32, c32, 20; fns.b32 d32, a32, b32, c32"
    yield "cvt.pack.sat.s16.s32 d32, a32, b32"
    yield "cvt.pack.sat.u8.s32.b32 d32, a32, b32, c32"
    for test in ("and", "or", "xor"):
        yield f"setp.lt.s32 q, c32, e32; setp.lt.{test}.s32 p|q, a32, b32, !q; selp.b32 d32, 1, 2, p; selp.b16 d16, 4, 8, q"
        yield f"setp.lt.s32 p, a32, b32; setp.lt.s32 q, c32, e32; {test}.pred p, p, q; not.pred p, p; selp.b32 d32, 1, 2, p"
    for mode in ("clamp", "wrap"):
        yield from (plain(f"shf.{way}.{mode}", "b32", 3) for way in "lr")
        yield plain(f"bmsk.{mode}", "b32", 2)
        yield from (plain(f"szext.{mode}", kind, 2) for kind in SIGNS)
        yield from (f"{name}.{kind}.{kind}.u32.{mode}.add d32, a32, b32, c32" for name in ("vshl", "vshr") for kind in SIGNS)
    for kind in SIGNS:
        for half in ("lo", "hi"):
            yield from (plain(f"mul24.{half}", kind, 2), plain(f"mad24.{half}", kind, 3))
        for other in SIGNS:
            yield from (f"{name}.{kind}.{other} d32, a32, b32, c32" for name in ("dp4a", "dp2a.lo", "dp2a.hi"))
        three = f"{kind}.{kind}.{kind}"
        for name in ("vadd", "vsub", "vabsdiff", "vmin", "vmax"):
            yield from (f"{name}.{three} d32, a32.b1, b32.h1", f"{name}.{three}.sat d32, a32, b32",
                        f"{name}.{three}.add d32, a32, b32, c32", f"{name}.{three}.max d32, a32.h0, b32.h0, c32")
        for name in ("vadd", "vsub", "vabsdiff", "vavrg", "vmin", "vmax"):
            yield from (f"{name}{parts}.{three}{more} d32, a32, b32, c32" for parts in "24" for more in ("", ".sat", ".add"))
        yield from (f"vset{parts}.{kind}.{kind}.lt.add d32, a32, b32, c32" for parts in ("", "2", "4"))
        yield f"vmad.{three} d32, a32.h0, b32.b2, c32"
        yield from (f"redux.sync.{name}.{kind} d32, a32, -1" for name in ("add", "min", "max"))
        yield from (f"st.shared.b32 [cell], a32; atom.shared.{name}.{kind} d32, [cell], b32; ld.shared.s8 d16, [cell+3]"
                    for name in ("add", "min", "max"))
    for name in ("inc.u32", "dec.u32", "exch.b32", "and.b32", "or.b32", "xor.b32", "cas.b32"):
        yield (f"st.shared.b32 [cell], a32; atom.shared.{name} d32, [cell], b32{', c32' * name.startswith('cas')}; "
               "ld.shared.u32 d64, [cell]")
    yield from (f"redux.sync.{name}.b32 d32, a32, -1" for name in ("and", "or", "xor"))
    yield from (f"shfl.sync.{mode}.b32 d32|p, a32, b32, c32, -1; selp.b16 d16, 1, 2, p" for mode in ("up", "down", "bfly", "idx"))
    yield "setp.lt.u32 p, a32, b32; vote.sync.ballot.b32 d32, !p, -1"
    yield from (f"setp.ne.u32 p, a32, 7; vote.sync.{mode}.pred p, p, -1; selp.b32 d32, 1, 2, p" for mode in ("all", "any", "uni"))
    yield from (f"match.any.sync.b{n} d32, a{n}, -1" for n in (32, 64))
    yield "setp.eq.u32 p, a32, 7; selp.b32 a32, 1, 0, p; match.all.sync.b32 d32|p, a32, -1; selp.b16 d16, 1, 2, p"


DRAW = """
    mad.lo.u64 state, state, 6364136223846793005, 1442695040888963407;
    shr.u64 t64, state, 29; xor.b64 X64, state, t64;
    shr.u64 t64, state, 62; setp.eq.u64 p, t64, 0; setp.eq.u64 q, t64, 1;
    and.b64 t64, X64, 248; mov.u64 table, edges; add.u64 t64, t64, table;
    @p ld.global.u64 X64, [t64];
    @q and.b64 X64, X64, 63;
    cvt.u32.u64 X32, X64; cvt.u16.u64 X16, X64;"""


def kernel(number, form, checksum):
    """With a checksum it checks itself, and otherwise it stores its own."""
    registers = "".join(f"    .reg .b{n} a{n}, b{n}, c{n}, e{n}, d{n}, t{n};\n" for n in (16, 32, 64))
    end = ("ld.param.u64 t64, [out]; st.global.u32 [t64], sum;" if checksum is None else
           f"setp.eq.u32 p, sum, {checksum}; selp.b32 t32, -1, 0, p; bar.warp.sync t32;")
    return f""".visible .entry form{number}(.param .u64 out) .reqntid 32
{{
{registers}    .reg .b64 state, table; .reg .b32 sum, round, cell; .reg .pred p, q;
    .shared .align 4 .b32 cells[32];
    mov.u32 sum, %tid.x; cvt.u64.u32 state, sum; mov.u32 round, 0;
    mov.u32 cell, cells; mad.lo.u32 cell, sum, 4, cell;
again:{"".join(DRAW.replace("X", letter) for letter in "abce")}
    mov.b16 d16, 0; mov.b32 d32, 0; mov.b64 d64, 0;
    {form};
    cvt.u32.u16 t32, d16; mov.b64 {{a32, b32}}, d64;
    {" ".join(f"mad.lo.u32 sum, sum, 1000003, {part};" for part in ("t32", "d32", "a32", "b32"))}
    shr.u32 t32, sum, 15; xor.b32 sum, sum, t32;
    add.u32 round, round, 1; setp.lt.u32 p, round, 32; @p bra again;
    redux.sync.add.u32 sum, sum, -1; {end}
    ret;
}}
"""


def module(checksums):
    """`checksums` maps each form to its checksum, or to None."""
    return (".version 8.0\n.target sm_90\n.address_size 64\n"
            f".global .u64 edges[32] = {{{', '.join(map(str, EDGES))}}};\n"
            + "".join(kernel(number, *item) for number, item in enumerate(checksums.items())))


def record():
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name, *arguments):
        status = getattr(driver, name)(*arguments)
        assert status == 0, f"{name} failed with {status}"

    checksums = dict.fromkeys(forms())
    context, code, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    out, checksum = ctypes.c_uint64(), ctypes.c_uint32()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(code), module(checksums).encode())
    call("cuMemAlloc_v2", ctypes.byref(out), ctypes.c_size_t(4))
    for number, form in enumerate(checksums):
        call("cuModuleGetFunction", ctypes.byref(function), code, f"form{number}".encode())
        call("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, None, (ctypes.c_void_p * 1)(ctypes.addressof(out)), None)
        call("cuMemcpyDtoH_v2", ctypes.byref(checksum), out, ctypes.c_size_t(4))
        checksums[form] = checksum.value
    RECORD.write_text(json.dumps(checksums, indent=0) + "\n")
    print(f"recorded {len(checksums)} forms")


if __name__ == "__main__":
    record()
