"""A whole tree with the real git and nvcc, by following the last line of each command."""

import shlex

from samples import PARTIAL_WARP, WHOLE_WARP
from support import Case, main, need_nvcc, run, snapshot, write_files

TREE = {
    **PARTIAL_WARP,
    "src/rotate.cu": WHOLE_WARP,
    "python/kernels.py": 'FRAGMENT = "v = __shfl(v, 0);"\n',
    "CMakeLists.txt": 'project(old CUDA)\nset(CMAKE_CUDA_FLAGS "-gencode arch=compute_30,code=sm_30")\n',
    ".gitignore": "/generated/\n",
    "generated/copy.cu": WHOLE_WARP,
}


class WholeTree(Case):
    def follow(self, done, status):
        """Runs the command that an earlier one suggested."""
        return self.shflsync(*shlex.split(done.stdout.splitlines()[-1].rsplit(": shflsync ", 1)[1]), status=status)

    def test_from_failing_to_compiling(self):
        nvcc = need_nvcc()
        write_files(self.folder, TREE)
        self.commit()
        self.write(".shflsync.ini", "[shflsync]\narch = sm_90\n")

        broken = self.shflsync("verify", "src", status=3).stdout
        self.assertRegex(broken, r"src/rotate\.cu:3: error: .*__shfl")
        self.assertIn("0 of 2 files compiled", broken)

        checked = self.shflsync("check", ".", status=1)
        self.assertIn("3 legacy sites (1 full, 1 computed, 1 manual)", checked.stdout)
        fixed = self.follow(checked, status=1)
        for part in ("src/spread.cu: compiles for sm_90\n", "(1 full, 1 computed) in 3 files; verified",
                     "(2 of 2 sites reached) and a trial run (2 executed, 1 in a diverged warp), 2 compared with the old code.",
                     "Left: 1 manual site, 1 obstacle to the build (see --port)."):
            self.assertIn(part, fixed.stdout)
        self.assertRegex(fixed.stdout, r"CMakeLists\.txt:2:\d+: note: .*30")
        self.assertEqual(self.git("diff", "--name-only").stdout.split(), sorted([*PARTIAL_WARP, "src/rotate.cu"]))
        self.assertEqual(self.read("generated/copy.cu"), WHOLE_WARP)
        self.assertIn("Verdict: manual", self.follow(fixed, status=0).stdout)

        self.write("python/kernels.py", TREE["python/kernels.py"].replace("__shfl(", "__shfl_sync(0xffffffffu, "))
        self.write("CMakeLists.txt", TREE["CMakeLists.txt"].replace("_30", "_90"))
        migrated = snapshot(self.folder)
        self.assertIn("Nothing is left", self.shflsync("fix").stdout)
        verified = self.shflsync("verify")
        self.assertIn("2 of 2 files compiled", verified.stdout)
        self.assertIn("no findings", self.follow(verified, status=0).stdout)
        self.assertEqual(snapshot(self.folder), migrated)
        run([nvcc, "-c", "-arch=sm_75", "src/spread.cu", "-o", self.new_folder() / "spread.o"], cwd=self.folder)

    def test_edits_that_nvcc_rejects_reach_no_file(self):
        need_nvcc()
        # The guard block moves this line, which only a compiler minds.
        self.write("k.cu", WHOLE_WARP + 'static_assert(__LINE__ == 5, "the lines have moved");\n')
        self.commit()
        before = snapshot(self.folder)
        for command in (["fix"], ["patch", "-o", "w.patch"], ["diff", "--verify", "-o", "w.diff"]):
            done = self.shflsync(*command, "--arch=sm_75", status=3)
            self.assertIn("the lines have moved", done.stdout + done.stderr)
            self.assertIn("nothing was written", done.stdout + done.stderr)
            self.assertEqual(snapshot(self.folder), before)

    def test_a_unit_that_is_loaded_late_repeats_no_finding(self):
        write_files(self.folder, {
            "wrap.cuh": "__device__ int lead(int v);\n"
                        "__device__ inline int wrap(int v) { if (v & 1) v = lead(v); return v; }\n",
            "lead.cu": '#include "wrap.cuh"\n__device__ int lead(int v) { return __ballot(v); }\n'
                       "#if 0\nint old(int v) { return __any(v); }\n#endif\n"
                       "__global__ void k(int *c) { c[threadIdx.x] = wrap(c[threadIdx.x]); }\n",
            "bystander.cu": '#include "wrap.cuh"\n'})
        self.assertEqual([finding["verdict"] for finding in self.report()["findings"]], ["computed", "kept"])

    def test_a_config_file_runs_no_program(self):
        need_nvcc()
        self.write("k.cu", WHOLE_WARP)
        mark = self.folder / "ran"
        for key in ("define = A=", "include-dir = x"):
            for text in (f"$(touch {mark})", f'"`touch {mark}`"'):
                self.write(".shflsync.ini", f"arch = sm_75\n{key}{text}\n")
                self.shflsync("verify", status=(2, 3))
                self.assertFalse(mark.exists(), key + text)


class UnusedCallers(Case):
    def test_message_tells_the_proved_callers_from_the_assumed(self):
        helpers = """__device__ int once(int v) { return __shfl_xor(v, 1); }
__device__ int twice(int v) { return once(once(v)); }
"""
        for kernel, ending in [("", "calls 'twice'"),
                               ("__global__ void all(int *d) { *d = once(*d); }\n", "from the tree's kernels they do")]:
            self.write("a.cu", helpers + kernel)
            (finding,) = self.report(".")["findings"]
            self.assertEqual(finding["verdict"], "assumed")
            self.assertTrue(finding["message"].endswith(ending), finding["message"])


if __name__ == "__main__":
    main()
