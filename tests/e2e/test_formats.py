"""The five report formats: their shape, and that names and source text stay text in each."""

import base64
import json
import re
import shutil
import urllib.parse

from samples import IN_A_STRING, PARTIAL_WARP, WHOLE_WARP
from support import Case, main, snapshot, write_files

# The part of SARIF 2.1.0 that shflsync writes. A key that ends in "?" is optional, a list stands for an array,
# a set for a choice, and a range for integers. Keys that are not listed are refused.
COUNT, FROM_ONE, LEVEL = range(2**62), range(1, 2**62), {"note", "warning", "error"}
MESSAGE = {"text": str, "markdown?": str}
ARTIFACT = {"uri": re.compile(r"(file://)?([\w./~-]|%[0-9A-F]{2})+", re.A), "uriBaseId?": {"%SRCROOT%"}}
REGION = {"startLine": FROM_ONE, "startColumn": FROM_ONE, "endLine": FROM_ONE, "endColumn": FROM_ONE,
          "byteOffset?": COUNT, "byteLength?": COUNT}
LOCATION = {"physicalLocation": {"artifactLocation": ARTIFACT, "region": REGION}, "id?": COUNT, "message?": MESSAGE}
REPLACEMENT = {"deletedRegion": REGION, "insertedContent": {"text?": str, "binary?": str}}
FIX = {"description": MESSAGE, "artifactChanges": [{"artifactLocation": ARTIFACT, "replacements": [REPLACEMENT]}]}
RULE = {"id": str, "shortDescription": MESSAGE, "fullDescription": MESSAGE, "help": MESSAGE,
        "defaultConfiguration": {"level": LEVEL}}
RESULT = {"ruleId": str, "ruleIndex": COUNT, "level": LEVEL, "message": MESSAGE, "locations": [LOCATION],
          "relatedLocations": [LOCATION], "partialFingerprints": {"shflsync/v1": str}, "fixes?": [FIX],
          "properties?": {"verdict": str}}
INVOCATION = {"executionSuccessful": bool,
              "toolExecutionNotifications": [{"level": LEVEL, "message": MESSAGE, "locations?": [LOCATION]}]}
LOG = {"$schema": str, "version": {"2.1.0"},
       "runs": [{"tool": {"driver": {"name": {"shflsync"}, "version": str, "rules": [RULE]}},
                 "invocations": [INVOCATION], "originalUriBaseIds": {"%SRCROOT%": ARTIFACT},
                 "columnKind": {"unicodeCodePoints"}, "results": [RESULT]}]}

ODD_NAME = "a b,c:d%e#é\033[2J\n::error::.cu"


def faults(value, shape, where="log"):
    if isinstance(shape, dict) and isinstance(value, dict):
        yield from (f"{where} lacks {key}" for key in shape if not key.endswith("?") and key not in value)
        for key, member in value.items():
            yield from faults(member, shape.get(key, shape.get(key + "?", set())), f"{where}.{key}")
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from faults(item, shape[0], f"{where}[{index}]")
            if item in value[:index]:
                yield f"{where}[{index}] is a duplicate"
    elif not (isinstance(shape, type) and isinstance(value, shape)
              or isinstance(shape, range) and type(value) is int and value in shape
              or isinstance(shape, set) and isinstance(value, str) and value in shape
              or isinstance(shape, re.Pattern) and shape.fullmatch(value)):
        yield f"{where} is {value!r}"


def place(location):
    physical = location["physicalLocation"]
    return urllib.parse.unquote(physical["artifactLocation"]["uri"]), physical["region"]["startLine"]


class Plain(Case):
    def test_text_looks_like_a_compilers(self):
        write_files(self.folder, PARTIAL_WARP)
        lines = self.shflsync("check", status=1).stdout.splitlines()
        self.assertRegex(lines[0], r"^include/lead\.cuh:5:12: error: .*__shfl.* \[legacy-shuffle\]$")
        self.assertEqual(lines[1:3], ["    5 |     return __shfl(value, 0);", "      |            ^~~~~~"])
        self.assertRegex(lines[3], r"^src/spread\.cu:\d+:\d+: note: ")
        self.assertEqual(self.shflsync("check", "--format=concise", status=1).stdout, lines[0] + "\n")

    def test_kept_sites_are_listed_only_on_request(self):
        self.write("k.cu", f"#if 0\n{WHOLE_WARP}#endif\n")
        self.assertEqual(self.shflsync("check", "-q").stdout, "")
        self.assertRegex(self.shflsync("check", "-v").stdout, r"^k\.cu:4:26: note: ")
        self.assertEqual([(f["verdict"], f["severity"]) for f in self.report()["findings"]], [("kept", "note")])

    def test_json(self):
        write_files(self.folder, PARTIAL_WARP)
        report = self.report("./include", "src")
        self.assertEqual(report["version"], 1)
        self.assertEqual(report["summary"], {"full": 0, "computed": 1, "assumed": 0, "kept": 0, "manual": 0})
        (finding,) = report["findings"]
        self.assertLessEqual({"file": "./include/lead.cuh", "line": 5, "column": 12, "rule": "legacy-shuffle",
                              "severity": "error", "verdict": "computed", "fixable": True, "fixed": False}.items(),
                             {key: value for key, value in finding.items() if key != "notes"}.items())
        self.assertIn(("src/spread.cu", 5), [(note["file"], note["line"]) for note in finding["notes"]])
        after = json.loads(self.shflsync("fix", "--no-verify", "--format=json").stdout)
        self.assertTrue(after["findings"][0]["fixed"])

    def test_annotations_name_files_from_the_top_of_the_repository(self):
        write_files(self.folder, PARTIAL_WARP)
        self.commit()
        output = self.shflsync("check", "--format=github", "..", cwd=self.folder / "src", status=1).stdout
        self.assertRegex(output, r"\A::error file=include/lead\.cuh,line=5,endLine=5,col=12,endColumn=18,"
                                 r"title=shflsync \(legacy-shuffle\)::.+%0Asrc/spread\.cu:5: .+\n\Z")

    def test_names_and_source_stay_text(self):
        self.write(ODD_NAME, WHOLE_WARP.replace(";", "; // \033]0;x\a caf\udce9"))
        for style, lines in (("text", 4), ("concise", 1), ("github", 1)):
            output = self.shflsync("check", f"--format={style}", status=1, text=False).stdout.decode("utf-8")
            self.assertNotRegex(output, r"[\x00-\x09\x0b-\x1f]|\n::")
            self.assertEqual(len([line for line in output.splitlines() if ": note: " not in line]), lines, output)
        self.assertEqual(urllib.parse.unquote(re.match(r"::error file=([^,:]*),", output)[1]), ODD_NAME)
        self.assertEqual(self.report()["findings"][0]["file"], ODD_NAME)

    def test_a_name_that_is_not_utf8_leaves_json_valid(self):
        self.write("caf\udce9.cu", WHOLE_WARP)
        self.assertEqual(self.report()["findings"][0]["file"], "caf\ufffd.cu")


class Sarif(Case):
    def log(self, *arguments, status=1, **options):
        self.shflsync("check", "--format=sarif", "-o", path := self.new_folder() / "log", *arguments,
                      status=status, **options)
        log = json.loads(path.read_bytes().decode("utf-8"))
        self.assertEqual(list(faults(log, LOG)), [])
        (run,) = log["runs"]
        for result in run["results"]:
            self.assertEqual(run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"], result["ruleId"])
        return run

    def fingerprints(self, **options):
        return [result["partialFingerprints"]["shflsync/v1"] for result in self.log(**options)["results"]]

    def test_the_validator_can_fail(self):
        self.assertEqual(list(faults({"startLine": 0, "line": 1}, {"startLine": FROM_ONE, "endLine": FROM_ONE})),
                         ["log lacks endLine", "log.startLine is 0", "log.line is 1"])

    def test_results_lead_to_their_cause(self):
        write_files(self.folder, {**PARTIAL_WARP, ODD_NAME: "/* é */ " + IN_A_STRING})
        manual, computed = self.log()["results"]
        self.assertEqual(place(manual["locations"][0]), (ODD_NAME, 1))
        self.assertEqual(manual["locations"][0]["physicalLocation"]["region"]["startColumn"],
                         self.read(ODD_NAME).index("__shfl") + 1)
        self.assertNotIn("fixes", manual)
        self.assertIn(("src/spread.cu", 5), map(place, computed["relatedLocations"]))
        links = re.findall(r"\[([^]]+):(\d+)\]\((\d+)\)", computed["message"]["text"])
        self.assertEqual([(int(target), (path, int(line))) for path, line, target in links],
                         [(note["id"], place(note)) for note in computed["relatedLocations"]])

    def test_an_unread_file_fails_the_invocation(self):
        (invocation,) = self.log("gone{0}.cu", status=2)["invocations"]
        self.assertFalse(invocation["executionSuccessful"])
        self.assertIn("gone{{0}}.cu", invocation["toolExecutionNotifications"][0]["message"]["text"])

    def test_fingerprints_are_distinct_and_survive_changes_around_them(self):
        line = WHOLE_WARP.splitlines(keepends=True)[2]
        source = WHOLE_WARP.replace(line, line * 2)
        self.write("k.cu", source)
        first = self.fingerprints()
        self.assertEqual(len(set(first)), 2)
        reformatted = ("// New.\n\n" + source).replace("    ", "\t").replace("\n", "\r\n")
        write_files(moved := self.new_folder(), {"k.cu": reformatted})
        self.assertEqual(self.fingerprints(cwd=moved), first)

    def assert_fixes_equal_fix(self, files, fix_count, *options):
        write_files(self.folder, files)
        shutil.copytree(self.folder, twin := self.new_folder(), dirs_exist_ok=True)
        fixes = [fix for result in self.log(*options)["results"] for fix in result.get("fixes", [])]
        self.assertEqual(len(fixes), fix_count)
        for change in (change for fix in fixes for change in fix["artifactChanges"]):
            path = self.folder / urllib.parse.unquote(change["artifactLocation"]["uri"])
            text = path.read_bytes() if path.exists() else b""
            for replacement in reversed(change["replacements"]):
                region, content = replacement["deletedRegion"], replacement["insertedContent"]
                start = region["byteOffset"]
                self.assertEqual(text[:start].count(b"\n") + 1, region["startLine"])
                new = content["text"].encode() if "text" in content else base64.b64decode(content["binary"])
                text = text[:start] + new + text[start + region["byteLength"]:]
            path.write_bytes(text)
        self.shflsync("fix", "--no-verify", *options, cwd=twin)
        self.assertEqual(snapshot(self.folder), snapshot(twin))

    def test_files_with_full_masks_have_a_fix_each(self):
        latin1 = WHOLE_WARP.replace("rotate", "turn").replace("+ 1", "/* \udce9 */ + 1")
        self.assert_fixes_equal_fix({"a.cu": WHOLE_WARP, "b.cu": latin1}, 2, "--guard=inline")

    def test_a_mask_that_crosses_files_is_one_fix(self):
        self.assert_fixes_equal_fix(PARTIAL_WARP, 1, "--guard-header=include/warp.cuh")


if __name__ == "__main__":
    main()
