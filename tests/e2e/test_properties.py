"""Properties that hold for any input, tried on seeded, generated kernels."""

import random
import re
import sys

import support

sys.path.insert(0, str(support.ROOT / "tests" / "kernels"))
import generator
import programs

SEEDS = range(1000, 1018)

GAPS = {
    "one line": [" "],
    "scattered": [" ", " ", "\t", "\n", "\n\n  ", "\r\n"],
    "commented": [" ", " ", " ", " /* if (x) { __shfl(x, 0); */ ", " // return; }\n", " \\\n"],
}


def reformat(text, style, chance):
    """Changes the space between tokens. Directives keep their own lines, and literals their contents."""

    def respace(match):
        if match["directive"]:
            return f"\n{match['directive']}\n"
        if match["literal"]:
            return match["literal"]
        return (match["bracket"] or "") + chance.choice(GAPS[style])

    return re.sub(rf"(?P<directive>#.*)|(?P<literal>{programs.STRING})|(?P<bracket>[(),;{{}}])\s*|\s+", respace, text)


class Properties(support.Case):
    def stage(self, text):
        folder = self.new_folder()
        programs.stage(folder, {"main.cu": text})
        return folder

    def test_fixing_twice_equals_fixing_once_and_leaves_no_error(self):
        def check(seed):
            folder = self.stage(generator.generate(seed).text())
            before = support.snapshot(folder)
            programs.migrate(folder, programs.options_for(seed))
            self.assertNotEqual(support.snapshot(folder), before)
            support.shflsync("check", ".", cwd=folder, status=0)

        self.check_each(check, SEEDS)

    def test_applying_the_diff_equals_fix(self):
        def check(seed):
            text = generator.generate(seed).text()
            text = [text, text.replace("\n", "\r\n"), text.rstrip()][seed // 3 % 3]
            fixed, patched = self.stage(text), self.stage(text)
            support.shflsync("fix", "--no-verify", *programs.options_for(seed), ".", cwd=fixed)
            diff = support.shflsync("diff", *programs.options_for(seed), ".", cwd=patched, status=(0, 1)).stdout
            support.run([support.need("git"), "apply"], cwd=patched, input=diff)
            self.assertEqual(support.snapshot(patched), support.snapshot(fixed))

        self.check_each(check, SEEDS)

    def test_reformatting_changes_no_verdict_and_no_result(self):
        def verdicts(folder):
            return [(finding["rule"], finding.get("verdict")) for finding in support.report(".", cwd=folder)["findings"]]

        def check(seed):
            text = generator.generate(seed).text()
            folder = self.stage(reformat(text, list(GAPS)[seed // 3 % len(GAPS)], random.Random(seed)))
            self.assertEqual(verdicts(folder), verdicts(self.stage(text)))
            programs.migrate(folder, programs.options_for(seed))
            programs.run_on_cpu(folder, self.new_folder())

        self.check_each(check, SEEDS)

    def test_output_is_the_same_for_any_number_of_jobs(self):
        for seed in SEEDS[:6]:
            programs.stage(self.folder / str(seed), {"main.cu": generator.generate(seed).text()})
        for command in ("check", "diff"):
            outputs = {self.shflsync(command, f"-j{jobs}", ".", status=(0, 1)).stdout for jobs in (1, 2, 7)}
            self.assertEqual(len(outputs), 1, command)
            self.assertIn("main.cu", outputs.pop())
