"""What `check` and `--repair` say about code that already uses `_sync`, beyond what a fixture can express."""

import json

import support
from support import write_files

GUARDED = """\
__global__ void k(int *f)
{
#if %s
    f[threadIdx.x] = __any_sync(0xffffffffu, f[threadIdx.x]);
#else
    f[threadIdx.x] = __any(f[threadIdx.x]);
#endif
}
"""


def database(folder, command):
    return json.dumps([{"directory": str(folder), "file": "k.cu", "command": f"{command} -c k.cu"}])


class Guards(support.Case):
    def blamed(self, test, files=None, command=None, head=""):
        folder = self.new_folder()
        write_files(folder, {"k.cu": head + GUARDED % test, **(files or {})})
        if command:
            write_files(folder, {"compile_commands.json": database(folder, command)})
        findings = self.report(*(["-p", "."] if command else []), ".", cwd=folder)["findings"]
        return any(finding["rule"] == "broken-guard" for finding in findings)

    def test_the_projects_own_scale_is_respected(self):
        test, head = "CUDA_VERSION >= 90", "#include <cuda.h>\n"
        self.assertTrue(self.blamed(test, head=head))
        self.assertFalse(self.blamed(test, head="#define CUDA_VERSION 120\n"))
        self.assertFalse(self.blamed(test, command="nvcc -DCUDA_VERSION=120"))
        self.assertFalse(self.blamed(test, {"Makefile": "FLAGS = -DCUDA_VERSION=120\n"}))

    def test_cuda_h_may_come_unseen(self):
        test = "CUDA_VERSION >= 9000"
        self.assertTrue(self.blamed(test, {"pre.h": "\n"}, "nvcc -include pre.h"))
        self.assertFalse(self.blamed(test, {"pre.h": "#include <cuda.h>\n"}, "nvcc -include pre.h"))
        self.assertFalse(self.blamed(test, command="nvcc -include generated.h"))
        self.assertFalse(self.blamed(test, command="/opt/bin/clang++-17 -x cuda"))
        self.assertTrue(self.blamed(test, {"config.h": "\n"}, head='#include "config.h"\n'))
        self.assertFalse(self.blamed(test, {"vendor/zip/config.h": "\n"}, head='#include "config.h"\n'))

    def test_a_repair_that_breaks_a_unit_is_refused(self):
        support.need_nvcc()
        source = GUARDED % "CUDART_VERSION >= 140"
        self.write("k.cu", source)
        self.shflsync("fix", "--repair", "--ignore=legacy-vote", status=3)
        self.assertEqual(self.read("k.cu"), source)


if __name__ == "__main__":
    support.main()
