"""Verification as a user meets it. tests/unit/test_verify.c covers the comparison of errors."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import samples
import support
from support import snapshot, write_files

# The sites on lines 3 to 6 are compiled only through a probe, and that on line 9 never.
LIBRARY = """\
#pragma once
namespace warp {
#define SWAP(v) __shfl_xor(v, 1)
template <class T, int N> __device__ T down(T v) { return __shfl_down(v, N / 2); }
struct Scan { __device__ int up(const int &v, int by = 1) const { return __shfl_up(v, by) + SWAP(v); } };
__device__ inline void vote(unsigned out[2], const bool p[]) { *out = __ballot(*p); }
__global__ void first(int *cells) { cells[threadIdx.x] = __shfl(cells[threadIdx.x], 0); }
#ifdef NEVER_DEFINED
__device__ inline int spare(int v) { return __shfl(v, 1); }
#endif
}
"""


def is_running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"


class Verification(support.Case):
    def setUp(self):
        super().setUp()
        self.nvcc = support.need_nvcc()

    def verification(self, *arguments, **options):
        return json.loads(self.shflsync(*arguments, "--format=json", **options).stdout)["verification"]

    def test_reach_under_each_guard_style(self):
        def check(style):
            folder = self.new_folder()
            write_files(folder, {"warp.cuh": LIBRARY})
            found = self.verification("fix", f"--guard={style}", cwd=folder)
            self.assertEqual((found["edited_sites"], found["reached_sites"]), (6, 5))
            lines = (folder / "warp.cuh").read_text().splitlines()
            spare = next(number for number, line in enumerate(lines, 1) if "NEVER_DEFINED" in line)
            self.assertGreater(found["unreached"][0]["line"], spare)

        self.check_each(check, support.GUARD_STYLES)

    def test_flags_come_from_the_database_or_the_tree(self):
        write_files(self.folder, {
            "include/lib/lead.cuh": samples.PARTIAL_WARP["include/lead.cuh"],
            "src/a.cu": "#include <lib/lead.cuh>\n__global__ void k(int *c) { c[threadIdx.x] = lead(SEED); }\n",
            "build/compile_commands.json": json.dumps(
                [{"directory": str(self.folder), "file": "src/a.cu", "command": "nvcc -DSEED=c[0] -c src/a.cu"}]),
        })
        output = self.shflsync("diff", "--verify", status=1).stderr
        self.assertIn("src/a.cu: fails for reasons that the edits did not add", output)
        self.assertIn('identifier "SEED" is undefined', output)
        found = self.verification("fix", "-p", "build", "--arch=sm_80", "--arch=8.6")
        self.assertEqual((found["architectures"], found["reached_sites"]), (["sm_80", "sm_86"], 1))

    def test_an_inferred_folder_hides_no_system_header(self):
        write_files(self.folder, {
            "compat/seed.h": "#define SEED 1\n",
            "compat/sys/time.h": '#error "for Windows only"\n',
            "src/a.cu": "#include <seed.h>\n#include <sys/time.h>\n__global__ void k(int *c) { *c = __shfl(SEED, 0); }\n",
        })
        self.assertEqual(self.verification("fix")["reached_sites"], 1)

    def test_architectures_as_build_files_list_them(self):
        self.write("a.cu", samples.WHOLE_WARP)
        done = self.shflsync("diff", "--verify", "--arch=8.0 8.6+PTX;80-real", status=1)
        self.assertIn("a.cu: compiles for sm_80 and sm_86\n", done.stderr)
        # Stands in for a machine with an H100.
        nvcc = self.write("nvcc", '#!/bin/sh\n[ "$1" != -arch=native ] || { shift; set -- -arch=sm_90 "$@"; }\n'
                                  f'exec {support.need_nvcc()} "$@"\n')
        nvcc.chmod(0o755)
        self.assertEqual(self.verification("fix", "--arch=native", f"--nvcc={nvcc}")["architectures"], ["sm_90"])

    def test_an_architecture_that_nvcc_lacks(self):
        self.write("a.cu", samples.WHOLE_WARP)
        self.assertIn("cannot compile for 'sm_10'", self.shflsync("fix", "--arch=sm_10", status=2).stderr)
        self.assertEqual(self.read("a.cu"), samples.WHOLE_WARP)

    def test_a_broken_header_costs_few_compilations(self):
        tools = self.new_folder()
        (tools / "nvcc").write_text(f'#!/bin/sh\necho "$1" >> "{tools}/log"\nexec "{self.nvcc}" "$@"\n')
        (tools / "nvcc").chmod(0o755)
        self.write("clock.h", "inline int rate() {\n    int first = gone();\n    int second = first + 1;\n"
                              "    const int *third = &second;\n    return *third;\n}\n")
        for name in "abc":
            self.write(f"{name}.cu", '#include "clock.h"\n' + samples.WHOLE_WARP)
        done = self.shflsync("fix", "-j1", "--nvcc", tools / "nvcc")
        self.assertIn("3 compared with the old code", done.stdout)
        modes = (tools / "log").read_text().split()
        self.assertEqual((modes.count("-dc"), modes.count("-cubin")), (4, 3))

    def hanging_nvcc(self):
        """An nvcc whose compilations of a.cu start a child and never end; the folder for temporary files; its pid file."""
        tools, temporary = self.new_folder(), self.new_folder()
        script = tools / "nvcc"
        script.write_text(f'#!/bin/sh\ncase $1 in --version|--help) exec "{self.nvcc}" "$1";; esac\n'
                          """grep -q rotate "$(sed -n 's/#include "\\(.*\\)"/\\1/p' unit.cu)" || exit 0\n"""
                          f'sleep 600 &\necho $$ $! > "{tools}/new" && mv "{tools}/new" "{tools}/pids"\nwait\n')
        script.chmod(0o755)
        self.write("a.cu", samples.WHOLE_WARP)
        return script, temporary, tools / "pids"

    def assert_nothing_left(self, temporary, pids):
        self.assertEqual([pid for pid in pids.read_text().split() if is_running(pid)], [])
        self.assertEqual(list(temporary.iterdir()), [])

    def test_a_hang_costs_only_the_sites_of_that_file(self):
        nvcc, temporary, pids = self.hanging_nvcc()
        write_files(self.folder, samples.PARTIAL_WARP)
        done = self.shflsync("fix", "--nvcc", nvcc, "--fallback=full", status=1,
                             env={"SHFLSYNC_NVCC_TIMEOUT": "2", "TMPDIR": str(temporary)})
        self.assertIn("a.cu: made nvcc time out", done.stdout)
        self.assertRegex(done.stdout, r"a\.cu:3:.*nvcc did not finish a\.cu in time")
        self.assertIn("1 manual site", done.stdout)
        self.assertEqual(self.read("a.cu"), samples.WHOLE_WARP)
        self.assertIn("__shfl_sync(mask, ", self.read("include/lead.cuh"))
        self.assertIn("branch_mask)", self.read("src/spread.cu"))
        self.assert_nothing_left(temporary, pids)

    def test_signals_leave_nothing_behind(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            nvcc, temporary, pids = self.hanging_nvcc()
            with subprocess.Popen([support.SHFLSYNC, "fix", "--nvcc", nvcc], cwd=self.folder,
                                  env={**os.environ, "TMPDIR": str(temporary)},
                                  preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
                while not pids.exists() and process.poll() is None:
                    time.sleep(0.02)
                process.send_signal(number)
                self.assertEqual(process.wait(30), -number)
            self.assert_nothing_left(temporary, pids)
            self.assertEqual(snapshot(self.folder), {"a.cu": samples.WHOLE_WARP.encode()})


if __name__ == "__main__":
    support.main()
