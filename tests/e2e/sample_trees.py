"""Every fixture, and generated programs, as plain trees for tests that need many inputs and no expected results."""

import sys
from dataclasses import dataclass

import support
from directives import Fixture

sys.path.insert(0, str(support.ROOT / "tests" / "kernels"))
import cpp_generator
import programs


@dataclass
class Sample:
    name: str
    files: dict  # {path: text}
    options: list

    def __str__(self):
        return self.name


def fixtures():
    top, samples = support.ROOT / "fixtures", []
    claims = {"check.cuh": (programs.HERE / "check.cuh").read_text()}
    for path in [top / "example", *(path for path in sorted(top.glob("*/*")) if path.parent.name != "example")]:
        fixture = Fixture(path, ("options",))
        runs = "kernels" in path.parts[-2:] or path.name == "example"
        samples.append(Sample(str(fixture), {**(claims if runs else {}), **fixture.files}, fixture.flag_sets("options")[0]))
    return samples


def generated(seed):
    return Sample(f"generated/{seed}", cpp_generator.generate(seed).files, [])
