"""A file as people really save it migrates like the clean one, and keeps every other byte."""

import itertools
import re

import support
from support import write_files

CLEAN = b"""\
// NOTE
#ifndef SCAN_CUH
#define SCAN_CUH

#define SWAP(v) \\
    __shfl_xor(v, 1)

__device__ inline int lead(int value)
{
    // NOTE
    return __shfl(value, 0); /* NOTE */
}

__global__ void scan(int *cells)
{
    int value = SWAP(cells[threadIdx.x]);
    if (threadIdx.x < 8) {
        value = lead(value);
        asm volatile("shfl.up.b32 %0, %0, 1, 0;" : "+r"(value));
    }
    for (int i = value; i < 100; i += 7) {
        value += __ballot(i & 4);
    }
    __syncthreads();
    cells[threadIdx.x] = value;
}

#endif
"""


def with_note(note):
    return lambda text: text.replace(b"NOTE", note)


def indented_by_tabs(text):
    return re.sub(rb"(?m)^(?:    )+", lambda spaces: b"\t" * (len(spaces[0]) // 4), text)


# Saving the clean file in one of these ways and migrating it must equal migrating it and then saving it.
COMMUTING = {
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "BOM": lambda text: b"\xef\xbb\xbf" + text,
    "Latin-1": with_note("Größe für André".encode("latin-1")),
    # The second byte of some of these characters is a backslash, a brace or a bar.
    "Shift-JIS": with_note("表示ソート能力の倍。".encode("shift_jis")),
    "GBK": with_note("线程束誠乗亄求和。".encode("gbk")),
    "form feeds": lambda text: text.replace(b"\n__global__", b"\n\f\n__global__"),
    "no last newline": lambda text: text.rstrip(b"\n"),
}


def mixed_ends(text):
    ends = itertools.cycle([b"\r\n", b"\n", b"\n"])
    return re.sub(b"\n", lambda _: next(ends), text)


def spliced(text):
    for name in (b"__sh|fl_xor", b"__shfl|(", b"__bal|lot", b"sh|fl.up", b"thread|Idx.x < 8", b"le|ad(value)"):
        text = text.replace(name.replace(b"|", b""), name.replace(b"|", b"\\\n"))
    return text


def without_layout(text):
    return re.sub(rb"\\\r?\n|\s", b"", text)

UNBRACED_BODY = b"""
__global__ void late(int *cells, int n)
{
\tif (n)
\t\tif (cells[threadIdx.x])
\t\t\tcells[threadIdx.x] = __shfl(n, 0);
\t__syncthreads();
}
"""


class Forms(support.Case):
    def migrate(self, text, style="block", name="scan.cu"):
        folder = self.new_folder()
        write_files(folder, {name: text})
        support.shflsync("fix", "--no-verify", f"--guard={style}", cwd=folder)
        return (folder / name).read_bytes()

    def for_each_style(self, check, items):
        clean = {style: self.migrate(CLEAN, style) for style in ("block", "inline")}
        for text in clean.values():
            self.assertEqual([name for name in (b"__shfl_xor_sync(", b"__shfl_sync(", b"shfl.sync.up", b"__ballot_sync(")
                              if name not in text], [])
        self.check_each(lambda pair: check(pair[1], pair[0], clean[pair[0]]), list(itertools.product(clean, items)))

    def test_encodings_and_line_ends(self):
        def check(form, style, clean):
            save = COMMUTING[form]
            self.assertNotEqual(save(CLEAN), CLEAN)
            self.assertEqual(self.migrate(save(CLEAN), style), save(clean))

        self.for_each_style(check, COMMUTING)

    def test_layouts(self):
        def check(save, style, clean):
            migrated = self.migrate(save(CLEAN), style)
            self.assertEqual(without_layout(migrated), without_layout(clean))
            kept = set(clean.splitlines()) & set(CLEAN.splitlines())
            rest = iter(migrated.splitlines(keepends=True))
            for line in save(CLEAN).splitlines(keepends=True):
                if line.rstrip(b"\r\n").expandtabs(4) in kept:
                    self.assertIn(line, rest)
            if save is indented_by_tabs:
                self.assertNotIn(b"\n    const", migrated)
                self.assertNotIn(b"\n    unsigned", migrated)

        self.for_each_style(check, [mixed_ends, indented_by_tabs, spliced])

    def test_one_odd_block_does_not_set_the_indentation(self):
        text = b"enum Access {\n\t\tDIRECT\n};\n" + indented_by_tabs(CLEAN) + UNBRACED_BODY
        self.assertIn(b"\n\t\tunsigned branch_mask = 0xffffffffu;\n\t\tif (", self.migrate(text, "block"))

    def test_upper_case_extensions(self):
        self.for_each_style(lambda name, style, clean: self.assertEqual(self.migrate(CLEAN, style, name), clean),
                            ["SCAN.CU", "Scan.CuH"])


if __name__ == "__main__":
    support.main()
