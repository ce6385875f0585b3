"""Each stage can show its result, and each verdict names what it rests on."""

import support

SOURCE = """\
__device__ int partner(int v) { return __shfl_xor(v, 1); }
__device__ int unrelated(int v) { return v + 1; }
__global__ void rows(int *data, const int *lengths)
{
#ifdef WIDE
    data[0] = partner(0);
#endif
    if (data[threadIdx.x] > 3)
        data[threadIdx.x] = partner(1);
    if (threadIdx.x < 32)
        data[threadIdx.x] = __ballot(1);
}
"""


class Stages(support.Case):
    def setUp(self):
        super().setUp()
        self.write("k.cu", SOURCE)

    def dump(self, stage):
        return self.shflsync("check", "-q", ".", env={"SHFLSYNC_DUMP": stage}, status=1).stderr

    def test_each_stage_has_a_dump(self):
        for stage, text in {"builds": "build of k.cu", "tokens": "unrelated", "choices": "k.cu:5: #ifdef WIDE",
                            "closure": "on a path: partner", "parse": "lowered: k.cu",
                            "model": "call partner -> k.cu:1", "lanes": "diverges: k.cu:8", "plan": "branch_mask",
                            "work": "distinct bodies"}.items():
            with self.subTest(stage):
                self.assertIn(text, self.dump(stage))
        self.assertEqual(self.dump(""), "")

    def test_libclang_gets_only_the_closure(self):
        self.assertNotIn("unrelated", self.dump("closure"))

    def test_a_verdict_names_its_assumptions(self):
        def ballot(*options):
            return next(finding for finding in self.report("--select=legacy", *options, ".")["findings"] if finding["line"] == 11)

        self.assertEqual(ballot()["verdict"], "full")
        self.assertIn("1d-block", ballot()["assumptions"])
        self.assertIn("1-D blocks", self.shflsync("explain", "k.cu:11", status=(0, 1)).stdout)
        self.assertIn("1-D blocks", self.shflsync("check", "-v", ".", status=1).stdout)
        self.assertEqual(ballot("--strict")["verdict"], "computed")
        self.assertNotIn("1d-block", ballot("--strict")["assumptions"])
