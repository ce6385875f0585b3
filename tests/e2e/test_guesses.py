"""What a mask rests on, where the tree cannot show it: missing macros, unseen callers, defaults and stated values."""

import support

BY_CONFIG = "void start(int *d) { cudaLaunchConfig_t c = {1, 64}; cudaLaunchKernelEx(&c, k, d, %d); }\n"
BY_ADDRESSES = "void start(int *d) { int n = %d; void *all[] = {&d, &n}; cudaLaunchKernel((void *)k, 1, 64, all); }\n"
LAUNCH = "void start(int *d, int n) {{ k<<<1, 64>>>({}); }}\n"
UNDER_A_BOUND = "__global__ void k(int *d, int n)\n{\n    if (threadIdx.x < %s)\n        d[0] = __shfl(d[0], 0);\n    __syncthreads();\n}\n"


class Guesses(support.Case):
    def verdicts(self, *arguments):
        return [finding["verdict"] for finding in self.report(*arguments)["findings"] if "verdict" in finding]

    def test_a_site_behind_a_missing_macro_waits_for_its_header(self):
        self.write("src/k.cu", '#include "checks.h"\n__global__ void k(int *d)\n{\n    for (int i = 0; i < 2; i++) {\n'
                               "        ONLY_LEADERS(i);\n        d[i] = __shfl(d[i], 0);\n    }\n    __syncthreads();\n}\n")
        self.assertIn("give its header's folder with -I", self.shflsync("fix", "--no-verify", "src", status=1).stdout)
        self.assertEqual(self.verdicts("src"), ["manual"])
        headers = self.new_folder()
        support.write_files(headers, {"checks.h": "#define ONLY_LEADERS(i) if (threadIdx.x % 8) continue\n"})
        self.assertEqual(self.verdicts(f"-I{headers}", "src"), ["computed"])

    def test_a_missing_macro_may_govern_its_statement(self):
        for statement, verdict in (("WHEN(d[1]) d[0] =", "manual"), ("LEADER d[0] =", "manual"), ("WHEN(d[1]) *d =", "manual"),
                                   ("LEADER atomicAdd(d, 1),", "manual"), ("REAL x =", "full")):
            self.write("k.cu", f'#include "gone.h"\n__global__ void k(int *d) {{ {statement} __shfl(d[0], 0); __syncthreads(); }}\n')
            self.assertEqual(self.verdicts(), [verdict], statement)

    def test_an_assumed_helper_says_who_may_call_it(self):
        helpers = "struct Lane {\n    template <class T>\n    __device__ T first(T v) { return __shfl(v, 0) + __shfl(v, 1); }\n};\n"
        for style in support.GUARD_STYLES:
            self.write("lane.cuh", helpers)
            self.shflsync("fix", "--no-verify", f"--guard={style}")
            self.assertEqual(self.read("lane.cuh").count("call it together"), 1)
            self.assertIn("{\n    // Assumes that all 32 lanes of a warp call it together.\n", self.read("lane.cuh"))

    def test_a_build_file_can_override_the_warp_size(self):
        self.write("k.cu", "#ifndef WARP_SIZE\n#define WARP_SIZE 32\n#endif\n" + UNDER_A_BOUND % "WARP_SIZE" + LAUNCH.format("d, n"))
        self.commit()
        for name, line, verdict in (("Makefile", "FLAGS = -DWARP_SIZE=32", "full"), ("Makefile", "FLAGS = -DWARP_SIZE=$(W)", "computed"),
                                    ("build.sh", "nvcc -D WARP_SIZE=16 k.cu", "computed"),
                                    ("setup.py", 'macros = [("WARP_SIZE", "8")]', "computed")):
            self.write(name, line + "\n")
            self.assertEqual(self.verdicts("k.cu"), [verdict], line)
            (self.folder / name).unlink()

    def test_a_launch_beats_a_stated_value(self):
        self.write(".shflsync.ini", "[values]\nn = 32\n")
        for launch, verdict in ((LAUNCH.format("d, n"), "full"), (LAUNCH.format("d, 32"), "full"), (LAUNCH.format("d, 5"), "computed"),
                                (LAUNCH.format("d, n ? 32 : 7"), "computed"),
                                ("void start(int *d) { int few = 3; k<<<1, 64>>>(d, few); }\n", "computed"),
                                (BY_CONFIG % 32, "full"), (BY_CONFIG % 12, "computed"),
                                (BY_ADDRESSES % 32, "full"), (BY_ADDRESSES % 12, "computed"),
                                (LAUNCH.format("d, n") + "void test(int *d) { start(d, 32); start(d, 3); }\n", "computed")):
            self.write("k.cu", UNDER_A_BOUND % "n" + launch)
            self.assertEqual(self.verdicts(), [verdict], launch)

    def test_a_stated_value_must_match_something(self):
        self.write(".shflsync.ini", "[values]\ncuont = 32\n")
        self.write("k.cu", UNDER_A_BOUND % "n")
        self.assertIn("[values] states 'cuont'", self.shflsync("check", status=2).stderr)

    @support.once_for_both_builds
    def test_the_trial_run_keeps_to_a_stated_value(self):
        support.need_nvcc()
        self.write(".shflsync.ini", "[values]\nn = 32\n")
        self.write("k.cu", UNDER_A_BOUND % "n")
        self.assertIn("(1 full) in 1 file; verified", self.shflsync("fix").stdout)

    def test_branches_for_other_compilers_are_live(self):
        for first, second in (("defined(__NVCC__)", "1"), ("defined(__CUDA_ARCH__)", "defined(_NVHPC_CUDA)")):
            self.write("k.cu", f"__global__ void k(int *d)\n{{\n#if {first}\n    d[0] = __shfl_sync(~0u, d[0], 0);\n"
                               f"#elif {second}\n    d[0] = __shfl(d[0], 0);\n#endif\n}}\n")
            self.assertEqual(self.verdicts(), ["full"], second)

    def test_each_sign_of_hip_keeps_the_legacy_call_for_it(self):
        for name, sign in (("k.hip", ""), ("k.cu", "#ifdef __AMDGCN__\n#endif\n"), ("k.cu", "#if USE_ROCM\n#endif\n")):
            folder = self.new_folder()
            support.write_files(folder, {name: sign + "__global__ void k(int *d) { d[0] = __shfl(d[0], 0); }\n"})
            support.shflsync("fix", "--no-verify", cwd=folder)
            self.assertIn("d[0] = __shfl(d[0], 0);", (folder / name).read_text())
            self.assertIn("#if defined(__CUDACC__) && (", (folder / name).read_text())


if __name__ == "__main__":
    support.main()
