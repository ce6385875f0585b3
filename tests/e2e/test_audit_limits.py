"""Where nothing is to be migrated, less is loaded. What is left out must never count as proved."""

import support

SITE = "__shfl_sync(0xffffffff, v, 0)"


class AuditLimits(support.Case):
    def proved(self, **environment):
        masks = self.report(env=environment, timeout=600)["sync_sites"]
        self.assertEqual(masks["proved"] + masks["unjudged"], 1)
        return masks["proved"]

    def write_namesakes(self, count):
        for number in range(count):
            self.write(f"other{number}.cu", '#include "absent.h"\n'
                       f"__global__ void other{number}(int *d) {{ d[0] = lead(d[0]); }}\n")

    def test_a_name_that_many_unrelated_files_spell_is_not_followed(self):
        self.write("lead.cuh", f"__device__ inline int lead(int v) {{ return {SITE}; }}\n")
        self.write("k.cu", '#include "lead.cuh"\n__global__ void k(int *d) { d[0] = lead(d[0]); }\n')
        self.write_namesakes(4)
        self.assertEqual(self.proved(), 1)
        self.write_namesakes(5)
        self.assertEqual(self.proved(), 0)
        self.assertEqual(self.proved(SHFLSYNC_SHORTCUTS="0"), 1)

    def test_a_migration_follows_such_a_name(self):
        self.write("lead.cuh", "__device__ inline int lead(int v) { return __shfl(v, 0); }\n")
        self.write("k.cu", '#include "lead.cuh"\n__global__ void k(int *d) { d[0] = lead(d[0]); }\n')
        self.write_namesakes(5)
        self.assertEqual([finding["verdict"] for finding in self.report()["findings"]], ["full"])

    def test_a_large_unit_is_audited_in_one_build(self):
        for elements, proved in ((10, 1), (51000, 0)):
            self.write("k.cu", "__device__ const char table[] = {" + "1," * elements + "};\n"
                       "__global__ void k(int *d, int n)\n{\n    int v = table[n];\n"
                       f"#ifdef SOMETIMES\n    if (n)\n#endif\n        d[0] = {SITE};\n}}\n")
            self.assertEqual(self.proved(), proved)

    def test_a_large_unit_still_gets_a_build_for_a_site(self):
        self.write("k.cu", "__device__ const char table[] = {" + "1," * 51000 + "};\n"
                   f"__device__ int lead(int v) {{ return {SITE}; }}\n"
                   "__global__ void k(int *d, int n)\n{\n    d[0] = lead(table[n]);\n"
                   "#ifdef SOMETIMES\n    d[1] = __shfl_sync(0x1f, n, 0);\n#endif\n}\n")
        self.assertEqual([(finding["rule"], finding["line"]) for finding in self.report()["findings"]],
                         [("mask-omits-caller", 7)])

    def test_host_code_that_expands_too_far_leaves_its_headers_not_judged(self):
        self.write("k.cuh", f"__device__ inline int lead(int v) {{ return {SITE}; }}\n"
                   "__global__ void k(int *d) { d[0] = lead(d[0]); }\n")
        for depth, proved in ((2, 1), (40, 0)):
            self.write("host.cu", '#include "k.cuh"\n#define M0 ;\n'
                       + "".join(f"#define M{i + 1} M{i} M{i}\n" for i in range(depth))
                       + f"void start(int *d) {{ M{depth} k<<<1, 32>>>(d); }}\n")
            self.assertEqual(self.proved(), proved)
            self.shflsync("check")

    def test_a_migration_audits_only_the_files_with_legacy_sites(self):
        race = ("__global__ void %s(int *d) { __shared__ int s[32]; s[threadIdx.x] = d[0];\n"
                "d[threadIdx.x] = s[threadIdx.x ^ 1]; %s }\n")
        self.write("old.cu", race % ("old", "d[0] = __shfl(d[0], 0);"))
        self.write("other.cu", race % ("other", ""))
        for options, audited in (([], False), (["--deny-warnings"], True)):
            said = self.shflsync("diff", *options, status=1).stderr
            self.assertIn("old.cu:2", said)
            self.assertEqual("other.cu:2" in said, audited)

    def test_a_path_through_a_whole_library_is_cut_short(self):
        for callers, proved in ((40, 1), (2001, 0)):
            self.write("k.cu", f"__device__ int lead(int v) {{ return {SITE}; }}\n" + "".join(
                f"__global__ void k{number}(int *d) {{ d[0] = lead(d[0]); }}\n" for number in range(callers)))
            self.assertEqual(self.proved(), proved)


class SharedStubs(support.Case):
    def parse(self, *arguments):
        return self.shflsync("diff", *arguments, env={"SHFLSYNC_DUMP": "parse"}, status=None)

    def test_a_header_with_unknown_names_is_soon_parsed_only_once(self):
        self.write("lead.cuh", "__device__ inline int lead(int v) { return __shfl(absent(v), 0); }\n")
        for number in range(10):
            self.write(f"k{number}.cu", '#include "lead.cuh"\n'
                       f"__global__ void k{number}(int *d) {{ if (threadIdx.x < {number + 1}) d[0] = lead(d[0]); }}\n")
        alone, together = self.parse("-j1"), self.parse("-j8")
        self.assertEqual([run.stderr.count("stubs:") for run in (alone, together)], [4, 4])
        self.assertEqual(alone.stdout, together.stdout)
        self.assertEqual(alone.stdout, self.shflsync("diff", env={"SHFLSYNC_SHORTCUTS": "0"}, status=None).stdout)

    def test_a_shared_stub_never_replaces_a_declaration(self):
        self.write("lead.cuh", "struct Other { int limit; };\n"
                   "__device__ inline int lead(int v) { return threadIdx.x < limit ? __shfl(v, 0) : 0; }\n")
        for number in range(6):
            self.write(f"k{number}.cu", ("const unsigned limit = 32;\n" if number == 5 else "") + '#include "lead.cuh"\n'
                       f"__global__ void k{number}(int *d) {{ d[{number}] = lead(d[0]); }}\n")
        said = self.parse("-j1").stderr
        self.assertEqual(said.count("stubs:"), 4)
        self.assertNotIn("redefinition", said)
