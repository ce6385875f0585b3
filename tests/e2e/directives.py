"""Reads a fixture: one file, or a folder of files, with its expected results in `// NAME: VALUE` comments."""

import re
import shlex
from collections import namedtuple

import support

Directive = namedtuple("Directive", "name value file line")


class Fixture:
    """`files` holds the sources with the directives blanked, so that line numbers stay as they are."""

    def __init__(self, path, names):
        self.path = path
        self.directives = []
        pattern = re.compile(rf"[ \t]*(?://|#) ({'|'.join(names)})(?::[ \t]*([^\r\n]*?))?[ \t]*(?=\r?$)", re.M)
        contents = support.snapshot(path) if path.is_dir() else {path.name: path.read_bytes()}
        self.files = {}
        for file, content in contents.items():
            text = support.decode(content)
            for match in pattern.finditer(text):
                line = text.count("\n", 0, match.start()) + 1
                self.directives.append(Directive(match[1], match[2] or "", file, line))
            self.files[file] = pattern.sub("", text)

    def __str__(self):
        return str(self.path.relative_to(self.path.parents[1]))

    def all(self, name):
        return [directive for directive in self.directives if directive.name == name]

    def flag_sets(self, name):
        """One list of flags for each such directive, or one empty list."""
        return [shlex.split(directive.value) for directive in self.all(name)] or [[]]
