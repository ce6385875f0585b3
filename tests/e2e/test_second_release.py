"""What the second release read and wrote still works. second_release/README.md says how each file was made."""

import json
import sys
from pathlib import Path

import support

sys.path.insert(0, str(support.ROOT / "tests" / "kernels"))
import programs

STORED = Path(__file__).with_name("second_release")
LATER = """
__global__ void later(const int *in)
{
    for (int i = 0; i < in[threadIdx.x] % 3; i++)
        met(__ballot(1), i);
    __syncthreads();
}
"""


class SecondRelease(support.Case):
    def test_migrated_code_is_left_alone_and_takes_new_sites(self):
        def check(style):
            folder = self.new_folder()
            text = (STORED / f"migrated-{style}" / "main.cu").read_text()
            for word in ("warp_loop(", "uint1 ", "0x55555555u", "WARP_BARRIER" if style == "inline" else "__syncwarp"):
                self.assertIn(word, text)
            programs.stage(folder, {"main.cu": text})
            findings = support.report("--deny-warnings", ".", cwd=folder, status=0)["findings"]
            self.assertEqual([finding for finding in findings if finding.get("verdict") != "kept"], [])
            programs.migrate(folder, ["--repair", f"--guard={style}"])
            self.assertEqual((folder / "main.cu").read_text(), text)
            extended = text.replace("\nint main()\n{", LATER +
                                    "\nint main()\n{\n    later<<<1, 64>>>(device_noise());\n    check();")
            support.write_files(folder, {"main.cu": extended})
            programs.migrate(folder, [f"--guard={style}"])
            programs.run_on_cpu(folder, self.new_folder())

        self.check_each(check, ("block", "inline"))

    def test_stated_values_and_comments_give_the_same_verdicts(self):
        def essence(report):
            return [(finding["line"], finding["verdict"], "stated" in finding["assumptions"]) for finding in report["findings"]]

        support.write_files(self.folder, support.snapshot(STORED / "stated"))
        self.assertEqual(essence(self.report(".")), essence(json.loads((STORED / "stated.json").read_text())))
        self.assertEqual(essence(self.report(".")), [(4, "full", True), (11, "full", True)])


if __name__ == "__main__":
    support.main()
