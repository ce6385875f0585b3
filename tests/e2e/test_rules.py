"""Each rule's documented example is true: the before draws it, and the after is clean and compiles."""

import difflib
import json
import re

from support import ROOT, Case, main, need_nvcc, run, write_files

REPAIRABLE = ("mask-too-wide", "mask-omits-caller", "not-a-mask", "activemask-as-mask", "broken-guard")
AGAINST = "--against=HEAD"
NEEDS_NVCC = {"divergent-barrier": "--run", "changed-result": AGAINST, "compile-error": "--verify"}
OF_A_PORT = ("removed-architecture", "old-dialect", "removed-api", "duplicate-overload", "texture-reference", "compile-error")


def options_for(name):
    options = [NEEDS_NVCC[name], f"--nvcc={need_nvcc()}"] if name in NEEDS_NVCC else []
    return options + (["--port"] if name in OF_A_PORT else [])


def is_makefile(source):
    return "\tnvcc " in source


class Rules(Case):
    def setUp(self):
        super().setUp()
        log = json.loads(self.shflsync("check", "--format=sarif").stdout)
        self.help = {rule["id"]: rule["help"]["markdown"] for rule in log["runs"][0]["tool"]["driver"]["rules"]}
        self.examples = {name: re.findall(r"```(?:cuda|make)\n(.*?)```", text, re.S) for name, text in self.help.items()}
        self.assertEqual(len(self.examples), len(self.shflsync("explain").stdout.splitlines()))

    def tree_of(self, source):
        files = {"k.cu": source}
        if is_makefile(source):
            files = {"Makefile": source.replace("//", "#"), "uses_thrust.cu": "#include <thrust/sort.h>\n"}
        folder = self.new_folder()
        if "cuda_legacy.h" in source:
            write_files(folder, {"k.cu": self.examples["texture-reference"][0]})
            self.shflsync("fix", "--port", "--no-verify", cwd=folder)
        write_files(folder, files)
        return folder

    def findings(self, folder, *options):
        if "--verify" in options:
            return json.loads(self.shflsync("fix", "--format=json", *options, cwd=folder, status=(0, 1)).stdout)["findings"]
        if "--port" in options:
            return json.loads(self.shflsync("diff", "--format=json", "--no-verify", *options, cwd=folder, status=(0, 1)).stderr.rsplit("\n", 2)[0])["findings"]
        if AGAINST not in options:
            return self.report(*options, cwd=folder)["findings"]
        source = (folder / "k.cu").read_text()
        write_files(folder, {"k.cu": self.examples["changed-result"][1].replace("_sync(mask, ", "(")})
        self.commit(folder=folder)
        # `verify` takes the choice of rules only from the config file.
        keys = [option for option in options if option.startswith(("--select", "--ignore"))]
        write_files(folder, {"k.cu": source, ".shflsync.ini": "\n".join(["[shflsync]", *(key[2:] for key in keys)])})
        options = [option for option in options if option not in keys]
        return json.loads(self.shflsync("verify", "--format=json", *options, cwd=folder, status=(0, 3)).stdout)["findings"]

    def drawn(self, folder, *options):
        return {f["rule"] for f in self.findings(folder, *options) if f.get("verdict") != "kept"}

    def test_before_draws_the_rule_and_after_draws_none(self):
        def check(name):
            before, after = map(self.tree_of, self.examples[name])
            self.assertIn(name, self.drawn(before, *options_for(name)))
            self.assertEqual(self.drawn(after, *options_for(name)), set())
        self.check_each(check, self.examples)

    def test_each_rule_can_be_left_out(self):
        def check(name):
            source, options = self.examples[name][0], options_for(name)
            self.assertEqual(self.drawn(self.tree_of(source), f"--select={name}", *options), {name})
            self.assertNotIn(name, self.drawn(self.tree_of(source), f"--ignore={name}", *options))
            self.assertNotIn(name, self.drawn(self.tree_of(f"// shflsync: ignore-file[{name}]\n{source}"), *options))
            lines = source.splitlines()
            for finding in self.findings(self.tree_of(source), f"--select={name}", *options):
                lines[finding["line"] - 1] += f" // shflsync: ignore[{name}]"
            self.assertNotIn(name, self.drawn(self.tree_of("\n".join(lines)), *options))
        self.check_each(check, self.examples)

    def test_only_repair_mends_an_existing_mask(self):
        def check(name):
            folder = self.tree_of(self.examples[name][0])
            self.shflsync("fix", "--no-verify", f"--select={name}", cwd=folder, status=(0, 1))
            self.assertEqual((folder / "k.cu").read_text(), self.examples[name][0])
            checked = self.shflsync("check", f"--select={name}", cwd=folder, status=(0, 1))
            self.assertIn("diff --repair", checked.stdout)
            repaired = self.shflsync("fix", "--no-verify", "--repair", f"--select={name}", cwd=folder)
            self.assertIn("Repaired 1 finding", repaired.stdout)
            self.assertEqual(self.drawn(folder), set())
        self.check_each(check, REPAIRABLE)

    def test_every_after_compiles(self):
        self.write("k.cu", "".join(f"namespace rule{number} {{\n{after}}}\n"
                                   for number, (name, (_, after)) in enumerate(self.examples.items()) if name not in OF_A_PORT))
        run([need_nvcc(), "-c", "-arch=sm_75", "k.cu"], cwd=self.folder)

    def test_a_port_turns_before_into_after(self):
        for name in OF_A_PORT[:-1]:
            before, after = self.examples[name]
            folder = self.tree_of(before)
            self.shflsync("fix", "--port", "--no-verify", cwd=folder)
            self.assertEqual((folder / ("Makefile" if is_makefile(before) else "k.cu")).read_text(), after)

    def test_explain_and_the_docs_say_the_same(self):
        document = " ".join((ROOT / "docs/rules.md").read_text().split())
        for name, markdown in self.help.items():
            before, after = (example.splitlines() for example in self.examples[name])
            change = [line for line in difflib.unified_diff(before, after, n=1) if not line.startswith(("@@", "---", "+++"))]
            section = f"## {name} {markdown.split('Before:')[0]} ```diff {' '.join(change)} ```"
            self.assertIn(" ".join(section.split()), document)
            self.assertIn(" ".join(re.sub(r"```(cuda|make)?", "", markdown).split()),
                          " ".join(self.shflsync("explain", name).stdout.split()))


if __name__ == "__main__":
    main()
