"""Tells the program what pip installed with it, then becomes the program."""

import os
import signal
import sys


def main() -> None:
    package = os.path.dirname(os.path.abspath(__file__))

    # A wheel that pip built from source has none, and uses the system's.
    libclang = os.path.join(package, "lib", "libclang.so")
    if os.path.exists(libclang):
        os.environ.setdefault("SHFLSYNC_LIBCLANG", libclang)

    # The nvcc of the extra comes last, since the one on PATH is the one that builds the project.
    toolkit = os.path.join(os.path.dirname(package), "nvidia", "cu13", "bin")
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), toolkit])

    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)

    program = os.path.join(package, "bin", "shflsync")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
