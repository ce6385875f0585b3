"""Input past the stated limits gets a quick, clear refusal, and a failing libclang costs only its unit."""

import json
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

import support

KERNEL = "__global__ void k%d(int *d) { %s d[0] = __ballot(1); }\n"
MEMORY_CAP = 4 << 30


def cap_memory():
    # AddressSanitizer reserves terabytes, which no cap allows.
    if b"__asan_init" not in Path(support.SHFLSYNC).read_bytes():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))


class Limits(unittest.TestCase):
    def start(self, bad):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "bad.cu").write_text(bad)
        (folder / "good.cu").write_text(KERNEL % (2, ""))
        return subprocess.Popen([support.SHFLSYNC, "check", "--format=json", "-j", "1", "."], cwd=folder, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=cap_memory)

    def assert_refused(self, run, cause):
        out, said = run.communicate(timeout=100)
        verdicts = {Path(f["file"]).name: f["verdict"] for f in json.loads(out)["findings"]}
        self.assertEqual(verdicts, {"bad.cu": "manual", "good.cu": "full"})
        self.assertRegex(said, "bad.cu: not analysed: .*" + cause)
        self.assertEqual(run.returncode, 1)

    def test_macros_that_explode(self):
        macros = "#define M0 ;\n" + "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(40))
        self.assert_refused(self.start(macros + KERNEL % (1, "M40")), "8 million tokens")

    def test_a_file_that_includes_itself(self):
        self.assert_refused(self.start('#include "bad.cu"\n' + KERNEL % (1, "")), "200 deep")

    def test_arguments_that_nest_deeply(self):
        self.assert_refused(self.start("#define I(x) x\n" + KERNEL % (1, "I(" * 300 + ";" + ")" * 300)), "256 deep")

    def test_blocks_that_nest_deeply(self):
        self.assert_refused(self.start(KERNEL % (1, "{" * 2100 + "}" * 2100)), "2048 deep")

    def test_statements_that_nest_deeply(self):
        self.assert_refused(self.start(KERNEL % (1, "for (;;) " * 11000 + ";")), "10,000 deep")

    def test_the_last_of_many_large_units_counts(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "k.cuh").write_text("__device__ const char table[] = {" + "1," * 151000 + "};\n"
                                      "__global__ void k(int *d) { if (threadIdx.x < LANES) d[0] = __ballot(table[0]); }\n")
        for number in range(17):
            (folder / f"unit{number:02}.cu").write_text(f"#define LANES {32 * (number + 1) if number < 16 else 8}\n"
                                                        '#include "k.cuh"\nvoid start(int *d) { k<<<1, 64>>>(d); }\n')
        (site,) = support.report("--select=legacy", cwd=folder, timeout=600)["findings"]
        self.assertEqual(site["verdict"], "computed")

    def test_a_crash_in_libclang(self):
        # libclang recurses once for each `!`, and overflows any stack.
        self.assert_refused(self.start(KERNEL % (1, "d[1] = " + "!" * 1000000 + "d[2];")), "crashed")
