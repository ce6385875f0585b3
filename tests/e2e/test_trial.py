"""The trial run as a user meets it: witnesses, what is not blamed, the counts, and edits that it disproves."""

import json
import re
import sys

import samples
import support
from support import ROOT, write_files

sys.path.insert(0, str(ROOT / "tests" / "kernels"))
import generator
import instructions
import witnesses

SPREAD = {
    "lead.cuh": "__device__ inline int lead(int v)\n{\n    return __shfl_sync(0xffffffffu, v, 0);\n}\n",
    "spread.cu": """\
#include "lead.cuh"
__global__ void spread(int *cells, int count)
{
    if (cells[threadIdx.x] == count % 4)
        cells[threadIdx.x] = lead(cells[threadIdx.x]);
    __syncthreads();
    cells[1024 + threadIdx.x] = cells[0];
}
""",
}

# A line that must draw a witness ends with the name of its rule.
FAULTS = """\
#define KERNEL(name) __global__ void name(const int *in, int *out, int n)
#define T threadIdx.x
KERNEL(outside) { out[T] = __ballot_sync(in[T] > 1 ? 0xffu : 0xfffu, 1); } // mask-omits-caller
KERNEL(behind) {
    if (in[T] > 1)
        out[T] = __ballot_sync(~0u, in[T] & 1); // mask-too-wide
    out[T + 512] = __ballot_sync(~0u, in[T] & 2);
}
KERNEL(ragged) {
    if (T >= n) return;
    out[T] = __shfl_xor_sync(~0u, in[T], 16); // reads-absent-lane
}
KERNEL(sampled) { out[T] = __shfl_xor_sync(__activemask(), in[T], 1); } // activemask-as-mask
KERNEL(rounds) {
    for (int i = T; i < n; i += 32) {
        out[i] = in[i];
        __syncthreads(); // divergent-barrier
    }
    out[T + 512] = out[0];
    __syncthreads();
    out[T + 1024] = out[512];
}
struct Base { __device__ virtual int get(int v) { return v; } };
struct Leader : Base { __device__ int get(int v) override { return __shfl_sync(~0u, v, 0); } }; // mask-too-wide
__device__ __noinline__ int descend(Base *base, int depth, int *scratch) {
    return depth ? descend(base, depth - 1, scratch) * scratch[depth & 3] : base->get(scratch[0]);
}
struct Arguments { char flag; const int4 *in; size_t count; int *out; };
__global__ void by_value(Arguments a) {
    Base plain; Leader leader;
    const int4 v = a.in[T];
    int scratch[4] = {v.x, v.y, v.z, v.w};
    a.out[T] = descend(T < a.count ? &leader : &plain, 3, scratch);
    __syncthreads();
    a.out[T + 512] = a.out[0];
}
"""

RIGHT = """\
#include <cassert>
#include <cooperative_groups.h>
#include <cub/block/block_radix_sort.cuh>
#include <cuda/barrier>
#include <cuda_pipeline.h>
#include <mma.h>
#define KERNEL(name) __global__ void name(const int *in, int *out, int n)
#define T threadIdx.x
KERNEL(both_arms) {
    if (T & 1)
        out[T] = __shfl_xor_sync(~0u, in[T], 1);
    else
        out[T] = __shfl_xor_sync(~0u, -in[T], 1);
}
KERNEL(exited) { if (T < n) out[T] = __ballot_sync(~0u, in[T]); }
KERNEL(unused_garbage) {
    const unsigned mask = __ballot_sync(~0u, T % 32 < 12);
    if (T % 32 < 12) {
        const int next = __shfl_down_sync(mask, in[T], 1);
        out[T] = T % 32 < 11 ? next : 0;
        out[T + 512] = next * (mask >> (T % 32 + 1) & 1) + n;
        out[T + 1024] = next * (mask >> (T % 32 + 1) & 1) % 2;
    }
}
KERNEL(separate_pointers) {
    out[T] = T + 1;
    if (in[0] > 1) out[T] = __shfl_sync(~0u, T, 3);
    __syncthreads();
}
KERNEL(asserted) {
    assert(n % 32 == 0);
    if (T < n) out[T] = __shfl_sync(~0u, in[T], 0);
    __syncthreads();
}
KERNEL(given_mask) { out[T] = __ballot_sync(n, in[T]); }
KERNEL(scattered) {
    __shared__ int cells[1024];
    cells[in[T]] = T;
    __syncthreads();
    out[T] = cells[T];
}
KERNEL(aggregated) {
    if (in[T] > 1) {
        auto group = cooperative_groups::coalesced_threads();
        int first = group.thread_rank() ? 0 : atomicAdd(out, group.size());
        out[1 + group.shfl(first, 0) + group.thread_rank()] = in[T];
    }
}
KERNEL(peers) { const unsigned same = __match_any_sync(~0u, in[T]); out[T] = __reduce_add_sync(same, T); }
__global__ void __launch_bounds__(64) producer_and_consumer(int *out) {
    __shared__ int cells[32];
    if (T < 32) { cells[T] = T; asm volatile("bar.arrive 1, 64;"); }
    else { asm volatile("bar.sync 1, 64;"); out[T] = __shfl_sync(~0u, cells[63 - T], 0); }
}
KERNEL(copied) {
    __shared__ int4 cells[256];
    __shared__ cuda::barrier<cuda::thread_scope_block> arrived;
    if (T == 0) init(&arrived, blockDim.x);
    __pipeline_memcpy_async(cells + T, (const int4 *)in + T, 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    if (T == 5) cells[0].x = n;
    arrived.arrive_and_wait();
    if (cells[0].x > 20) out[T] = __shfl_sync(~0u, cells[T].y, 0);
    __syncthreads();
}
KERNEL(tensor) {
    nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 16, float> tile;
    nvcuda::wmma::load_matrix_sync(tile, (const float *)in, 16, nvcuda::wmma::mem_row_major);
    out[T] = __any_sync(~0u, tile.x[0] > 1);
}
__global__ void __launch_bounds__(128) sorted(int *cells) {
    int keys[2] = {cells[2 * T], cells[2 * T + 1]};
    cub::BlockRadixSort<int, 128, 2>().Sort(keys);
    const int next = __shfl_down_sync(~0u, keys[0], 1);
    if (keys[0] > keys[1] || (T % 32 < 31 && keys[1] > next)) __syncwarp(T == 0);
}
"""

PTX = ".version 8.0\n.target sm_75\n.address_size 64\n.entry k()\n{{\n.reg .b32 a; .reg .pred p;\n{}\n}}\n"


def witnessed(report):
    return [finding for finding in report["findings"] if "witness" in finding]


class Ptx(support.Case):
    """These need no nvcc."""

    def test_instructions_agree_with_a_gpu(self):
        recorded = json.loads(instructions.RECORD.read_text())
        self.assertEqual(list(recorded), list(dict.fromkeys(instructions.forms())))
        recorded["sub.u32 d32, b32, a32"] = recorded["sub.u32 d32, a32, b32"]  # must be caught
        self.write("forms.ptx", instructions.module(recorded))
        report = self.report("--run", "forms.ptx")
        wrong = [list(recorded)[int(finding["witness"]["kernel"][4:])] for finding in witnessed(report)]
        self.assertEqual(wrong, ["sub.u32 d32, b32, a32"])
        self.assertEqual(report["verification"]["run"]["unexecuted"], [])

    def test_a_hang_without_line_information(self):
        self.write("k.ptx", PTX.format("mov.u32 a, %laneid; setp.lt.u32 p, a, 8;\n"
                                       "@p shfl.sync.idx.b32 a, a, 0, 31, -1;\nbar.sync 0;"))
        output = self.shflsync("check", "--run", "k.ptx", env={"PATH": ""}).stdout
        self.assertIn("k.ptx:8:1: warning: lanes 0-7 wait here forever: the mask names lanes 8-31", output)
        self.assertIn("######## ........ ........ ........  waiting at shfl.sync.idx.b32, mask 0xffffffff", output)
        self.assertIn("........ ######## ######## ########  waiting at bar.sync\n            at k.ptx:9", output)
        self.shflsync("check", "--run", "--deny-warnings", "k.ptx", status=1)
        self.assertNotIn("warning", self.shflsync("check", "k.ptx").stdout)

    def test_a_ptx_file_names_its_sources(self):
        self.write("k.ptx", PTX.format(".loc 1 4 1\nbar.warp.sync 0;") + '.file 1 "/absent/a/../b/../k.cuh"\n')
        self.assertIn("from /absent/k.cuh:4", self.shflsync("check", "--run", "k.ptx").stdout)

    def test_a_caller_that_the_ptx_leaves_open_is_no_evidence(self):
        """The helper at line 5 is inlined at lines 10 and 11. nvcc names the line of a copy only the first time."""
        def barrier(caller):
            inlined = ".loc 1 {} 1, function_name f, inlined_at 1 {} 1\n"
            return (f".loc 1 {caller} 1\n" + inlined.format(5, caller) if caller else "") + inlined.format(2, 5) + "bar.sync 0;\n"

        for copy, blamed in ((None, False), (10, False), (11, True)):
            self.write("k.ptx", PTX.format("mov.u32 a, %laneid; setp.lt.u32 p, a, 8; @p bra copy;\n"
                                           f"{barrier(10)}ret;\n{barrier(11)}copy:\n{barrier(copy)}"))
            self.assertEqual(bool(witnessed(self.report("--run", "k.ptx"))), blamed)

    def test_a_run_that_cannot_end_gets_a_note(self):
        for body, cause in (("again: bra again;", "budget of steps ended"), ("trap;", "it traps"),
                            ("{ .reg .b64 d; mov.u64 d, 0x10000000000000;\n"
                             "more: st.global.u32 [d], a; add.u64 d, d, 4096; bra more; }", "more memory|budget of steps ended")):
            self.write("k.ptx", PTX.format(f"{body}\nbar.warp.sync -1;"))
            output = self.shflsync("check", "--run", "-v", "k.ptx").stdout
            self.assertRegex(output, f"k.ptx: no run of 'k' came to its end: .*({cause})")
            self.assertIn("compiled, but the trial run did not get here", output)
            self.assertIn("0 of 1 compiled site executed", output)

    def test_malformed_ptx(self):
        for text, complaint in (("int main() {}", "1: expected '.version', not 'int'"),
                                (PTX.format("add.u32 a, a;"), "7: add.u32 takes at least 3 operands, not 2"),
                                (PTX.format("bra nowhere;"), "7: 'nowhere' is not declared"),
                                (PTX.format("mov.u32 a, 1 a;"), "7: expected ';', not 'a'"),
                                (PTX.format("{"), "9: expected '}', but the file ends"),
                                (PTX.format("{" * 1000), "7: braces nest too deeply"),
                                (PTX.format("").replace("64", "32"), "3: only PTX with 64-bit addresses")):
            self.write("k.ptx", text)
            self.assertIn(f"k.ptx:{complaint}", self.shflsync("check", "--run", "k.ptx", status=2).stderr)

    def test_source_needs_nvcc(self):
        write_files(self.folder, SPREAD)
        self.assertIn("--run needs nvcc", self.shflsync("check", "--run", env={"PATH": ""}, status=2).stderr)


class Compiled(support.Case):
    def setUp(self):
        super().setUp()
        self.nvcc = support.need_nvcc()

    def mock_nvcc(self, script):
        """An nvcc that runs `script` for each compilation; "$nvcc" is the real one."""
        path = self.new_folder() / "nvcc"
        path.write_text(f'#!/bin/sh\nnvcc="{self.nvcc}"\ncase $1 in --version|--help) exec "$nvcc" "$1";; esac\n{script}\n')
        path.chmod(0o755)
        return f"--nvcc={path}"

    def test_each_kind_of_fault(self):
        self.write("k.cu", FAULTS)
        expected = [(number, line.rpartition("// ")[2]) for number, line in enumerate(FAULTS.splitlines(), 1) if "// " in line]
        found = witnessed(self.report("--run"))
        self.assertEqual([(finding["line"], finding["rule"]) for finding in found], expected)
        self.assertEqual([step["line"] for step in found[-1]["witness"]["groups"][0]["trace"]], [24, 26, 26, 26, 26, 33])
        self.assertRegex(found[-1]["witness"]["arguments"][0], r"^\{pointer, \d+, pointer\}$")

    def test_right_code_is_not_blamed(self):
        self.write("k.cu", RIGHT)
        report = self.report("--run", "--arch=sm_80", "--select=mask-too-wide,mask-omits-caller,activemask-as-mask,"
                             "reads-absent-lane,implicit-warp-sync,divergent-barrier")
        self.assertEqual(witnessed(report), [])
        run = report["verification"]["run"]
        self.assertEqual([RIGHT.splitlines()[site["line"] - 1][:18] for site in run["unexecuted"]],
                         ["KERNEL(given_mask)", "    if (keys[0] > "])
        self.assertEqual(run["notes"], ["k.cu: no run of 'given_mask' came to its end: it takes a mask from the made-up inputs"])

    def test_sites_that_only_whole_warps_executed_are_listed(self):
        self.write("k.cu", """\
__global__ void k(int *d)
{
    int v = __shfl_xor_sync(0xffffffffu, d[threadIdx.x], 1);
    if (threadIdx.x < 8)
        v = __shfl_xor_sync(0xffu, v, 1);
    d[threadIdx.x] = v;
}
void start(int *d) { k<<<1, 32>>>(d); }
""")
        self.assertEqual([site["line"] for site in self.report("--run")["verification"]["run"]["undiverged"]], [3])

    def test_races(self):
        source = (ROOT / "tests" / "kernels" / "races.cu").read_text()
        self.write("races.cu", source)
        kernels = {finding["witness"]["kernel"] for finding in witnessed(self.report("--run"))}
        self.assertEqual(kernels, set(re.findall(r"KERNEL\((racy_\w+)", source)))

    def test_a_shuffle_orders_only_the_loads_that_feed_it(self):
        kernel = """__global__ void {}(int *out) {{
            __shared__ volatile int s[32];
            const int t = threadIdx.x % 32;
            s[t] = t;
            __syncthreads();
            const int v = s[t ^ 16];
            out[t] = v + __shfl_xor_sync({}, {}, 1);
            s[t] = -1;
        }}\n"""
        self.write("k.cu", kernel.format("fed", "~0u", "2 * v + 1") + kernel.format("not_fed", "~0u", "t") +
                   kernel.format("apart", "t < 16 ? 0xffff : 0xffff0000", "v"))
        self.assertEqual({finding["witness"]["kernel"] for finding in witnessed(self.report("--run"))}, {"not_fed", "apart"})

    def test_a_witness_in_each_format(self):
        write_files(self.folder, SPREAD)
        self.write(".shflsync.ini", "[launches]\nspread = 48\n")
        report = self.report("--run", "-j1", status=1)
        self.assertEqual(self.report("--run", "-j4"), report)
        (finding,) = witnessed(report)
        self.assertEqual([finding[key] for key in ("file", "line", "rule", "severity")],
                         ["spread.cu", 5, "mask-too-wide", "error"])
        witness = finding["witness"]
        self.assertEqual((witness["kernel"], witness["block"], witness["arguments"][0]), ("spread", [48, 1, 1], "pointer"))
        waiting, elsewhere = witness["groups"]
        self.assertEqual(waiting["trace"], [{"file": "lead.cuh", "line": 3}, {"file": "spread.cu", "line": 5}])
        self.assertEqual(elsewhere["trace"], [{"file": "spread.cu", "line": 6}])
        self.assertEqual(sorted(waiting["lanes"] + elsewhere["lanes"]), list(range(16 if waiting["warp"] else 32)))

        results = json.loads(self.shflsync("check", "--run", "--format=sarif", status=1).stdout)["runs"][0]["results"]
        (result,) = [result for result in results if result["ruleId"] == "mask-too-wide"]
        self.assertEqual(result["properties"]["witness"], witness)
        self.assertEqual([step["location"]["physicalLocation"]["region"]["startLine"]
                          for step in result["codeFlows"][0]["threadFlows"][0]["locations"]], [5, 3])
        self.assertIn("from spread.cu:5: cells[threadIdx.x] = lead(", self.shflsync("verify").stdout)
        self.shflsync("verify", "--deny-warnings", status=1)
        self.assertNotIn("witness", self.shflsync("verify", "--deny-warnings", "--no-run").stdout)

    def test_a_named_unit_answers_for_the_kernels_of_its_headers(self):
        write_files(self.folder, {"lib/lead.cuh": SPREAD["lead.cuh"], "lib/spread.cuh": SPREAD["spread.cu"],
                                  "main.cu": '#include "lib/spread.cuh"\n'})
        self.commit()
        self.assertEqual([finding["file"] for finding in witnessed(self.report("--run", "main.cu"))], ["lib/lead.cuh"])
        self.assertEqual(witnessed(self.report("--run", "--exclude=lib", ".")), [])

    def test_verify_runs_the_kernels_of_a_header_that_nothing_analyses(self):
        write_files(self.folder, {"main.cu": '#include "wait.cuh"\n',
                                  "wait.cuh": "__global__ void k(int *c)\n{\n    if (threadIdx.x < 8)\n        __syncthreads();\n"
                                              "    __syncthreads();\n    c[threadIdx.x] = 1;\n}\n"})
        self.assertRegex(self.shflsync("verify", "main.cu").stdout, r"wait\.cuh:\d.*\[divergent-barrier\]")

    def test_a_fault_in_an_unnamed_header_is_reported_once(self):
        write_files(self.folder, {"sum.cuh": "__device__ inline int sum(int v) { return v + __shfl_xor_sync(~0u, v, 16); }\n",
                                  "k.cu": '#include "sum.cuh"\n__global__ void k(int *c) { c[threadIdx.x] = sum(c[threadIdx.x]); }\n'
                                          "void start(int *c) { k<<<1, 40>>>(c); }\n"})
        (finding,) = self.report("--run", "k.cu", status=(0, 1))["findings"]
        self.assertEqual(finding["witness"]["groups"][0]["trace"], [{"file": "sum.cuh", "line": 1}, {"file": "k.cu", "line": 2}])

    def test_the_witness_in_the_readme(self):
        write_files(self.folder, support.snapshot(ROOT / "fixtures" / "example"))
        self.shflsync("fix", "--no-verify")
        self.write("scan.cuh", self.read("scan.cuh").replace("], branch_mask)", "], 0xffffffff)"))
        (shown,) = re.findall(r"(?s)```\n(  witness:.*?)```", (ROOT / "README.md").read_text())
        output = self.shflsync("check", "--run", status=1).stdout
        self.assertIn(*(re.sub(r":\d+:", ":", text) for text in (shown, output)))
        self.assertNotIn("warning", output)  # the witness goes with the analysis's own finding

    def test_the_block_is_that_of_the_launch(self):
        self.write("k.cu", """\
__global__ void odd(int *c) { c[threadIdx.x] = __shfl_xor_sync(~0u, c[threadIdx.x], 16); }
__global__ void narrow(int *c) { c[threadIdx.x] = __shfl_xor_sync(0xffff, c[threadIdx.x], 8); }
void start(int *c) { odd<<<1, 40>>>(c); narrow<<<1, dim3(8, 2)>>>(c); }
""")
        self.assertEqual([(finding["line"], finding["witness"]["block"]) for finding in witnessed(self.report("--run"))],
                         [(1, [40, 1, 1])])

    def test_a_warning_takes_the_arguments_of_the_launches(self):
        kernel = "__global__ void {}(int *c, int n) {{ if (threadIdx.x < n) c[threadIdx.x] = __shfl_xor_sync(~0u, c[0], 1); }}\n"
        self.write("k.cu", "".join(map(kernel.format, ("even", "odd", "open"))) + """void start(int *c, int n) {
    even<<<1, 64>>>(c, 40); odd<<<1, 64>>>(c, 27); open<<<1, 64>>>(c, 40); open<<<1, 64>>>(c, n); }
""")
        found = {finding["witness"]["kernel"]: finding["witness"]["arguments"][1] for finding in witnessed(self.report("--run"))}
        self.assertEqual((list(found), found["odd"]), (["odd", "open"], "27"))

    def tampering_nvcc(self, test):
        """Stands in for a faulty analysis: while `test` holds of the source, each shuffle gets the mask 1."""
        return self.mock_nvcc(f'''"$nvcc" "$@" || exit
{test} "$(sed -n 's/#include "\\(.*\\)"/\\1/p' unit.cu)" && sed -i -E 's/(shfl.sync.*, )[^,]*;/\\11;/' unit.ptx
exit 0''')

    def test_a_disproved_mask_is_planned_again(self):
        self.write("k.cu", "__global__ void k(int *c, int n)\n{\n    if (n > 3)\n"
                           "        c[threadIdx.x] = __shfl(c[threadIdx.x], 0);\n}\n")
        done = self.shflsync("fix", "--guard=none", self.tampering_nvcc("! grep -q ballot"))
        self.assertIn("k.cu:4: the trial run disproved the mask that shflsync planned", done.stderr)
        self.assertIn("__ballot_sync(0xffffffffu, n > 3)", self.read("k.cu"))
        self.assertIn("at k.cu:5: c[threadIdx.x] = __shfl_sync(", done.stdout)
        self.assertIn("; verified with nvcc", done.stdout)

    def test_a_mask_that_fails_twice_is_never_written(self):
        self.write("a.cu", samples.WHOLE_WARP)
        nvcc = self.tampering_nvcc("test -e")
        done = self.shflsync("fix", nvcc, "--format=json", status=1)
        self.assertEqual(self.read("a.cu"), samples.WHOLE_WARP)
        (site,) = witnessed(json.loads(done.stdout))
        self.assertEqual((site["verdict"], site["fixed"]), ("manual", False))
        self.assertIn("compiled, but not run,", self.shflsync("fix", nvcc, "--no-run").stdout)
        self.assertIn("_sync", self.read("a.cu"))

    def test_sites_are_counted_apart(self):
        self.write("k.cu", """\
__global__ void k(int *c, int n)
{
    c[threadIdx.x] = __shfl(c[threadIdx.x], 0);
    if (c[64 + threadIdx.x] & 1)
        c[threadIdx.x] = __ballot(1);
    if (n * n == 123456789)
        c[threadIdx.x] = __any(c[threadIdx.x]);
}
""")
        self.commit()
        mail = " ".join(self.shflsync("patch", "--arch=sm_90a").stdout.split())
        self.assertIn("partly verified with nvcc", mail)
        self.assertIn("(3 of 3 sites reached) and a trial run (2 executed, 1 in a diverged warp)", mail)
        self.assertRegex(mail, r"- k\.cu:\d+ was compiled, but not executed")

    def test_device_code_is_saved_from_a_unit_that_fails(self):
        self.write("k.cu", """\
#include <absent/image.h>
#include "../generated.h"
texture<float2, 1> samples;
namespace app {
struct Job {
    absent::Image image;
    __device__ static int lead(int v) { return __shfl(v, 0); }
};
__device__ int needs_header(int v) { return __shfl(v, ABSENT_LANE); }
template <class T> __global__ void k(T *c) { c[threadIdx.x].x = __shfl(tex1Dfetch(samples, threadIdx.x).x, 1); }
__global__ void uses_both(int *c) { c[threadIdx.x] = needs_header(Job::lead(c[0])); }
void start(Job *job)
{
    cudaBindTexture(0, samples, job->image.data);
    for (int i = 0; i < job->image.rows; i++)
        k<float2><<<1, 64>>>(job->image.data);
}
}
""")
        done = self.shflsync("fix", "--guard=none")
        self.assertIn("only the device code that does not depend on the errors was compiled", done.stdout)
        self.assertIn("(2 of 3 sites reached; of 1 file only device code was compiled) and a trial run (2 executed", done.stdout)
        self.assertRegex(done.stdout, r"k\.cu:9:\d+: note: not verified")

    def test_code_that_refuses_a_new_gpu_is_compiled_as_for_an_old_one(self):
        self.write("k.cu", """\
#if __CUDA_ARCH__ > 530
#error Unknown GPU
#else
constexpr int kLanes = 32;
#endif
__global__ void k(int *c) { c[threadIdx.x] = __shfl(c[threadIdx.x], kLanes - 1); }
""")
        self.assertIn("(1 of 1 site reached; of 1 file only device code was compiled) and a trial run (1 executed",
                      self.shflsync("fix").stdout)

    def test_the_callers_of_broken_device_code_still_compile(self):
        chain = "".join(f"__device__ int level{i + 1}(int v) {{ return level{i}(v) + 1; }}\n" for i in range(20))
        self.write("k.cu", "#pragma nv_exec_check_disable\ntemplate <class T> __device__ Absent broken(T);\n"
                           f"__device__ int level0(int v) {{ return v + ABSENT; }}\n{chain}"
                           "__global__ void k(int *c) { c[threadIdx.x] = level20(__shfl(c[threadIdx.x], 0)); }\n")
        output = self.shflsync("fix").stdout
        self.assertIn("no run of 'k' came to its end: it calls code that did not compile", output)
        self.assertIn("(1 of 1 site reached; of 1 file only device code was compiled) and a trial run (1 executed", output)

    def test_generated_kernels(self):
        self.assertEqual(witnesses.blamed_migrations([1])[0], set())
        self.assertEqual(witnesses.run_together({3: witnesses.with_full_masks(generator.generate(3).text())}, "check", "--run")[0], {3})

    def test_verify_fails_if_nvcc_cannot_run(self):
        self.write("a.cu", samples.WHOLE_WARP)
        nvcc = self.mock_nvcc("echo 'gcc: No such file or directory'; exit 1")
        self.assertIn("nvcc could not run on any file: gcc: No such", self.shflsync("fix", "--verify", nvcc, status=2).stderr)
        self.assertEqual(self.read("a.cu"), samples.WHOLE_WARP)
        self.assertIn("not verified", self.shflsync("fix", nvcc).stdout)


if __name__ == "__main__":
    support.main()
