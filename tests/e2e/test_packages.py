"""Installed by CMake or from the Debian package, shflsync migrates a tree far from its checkout."""

import shutil

import support


class Packages(support.Case):
    def check_installation(self, prefix):
        for name in ("share/man/man1/shflsync.1", "share/bash-completion/completions/shflsync",
                     "share/doc/shflsync/README.md", "share/doc/shflsync/CHANGELOG.md",
                     "share/doc/shflsync/docs/testing.md"):
            self.assertTrue((prefix / name).is_file(), name)

        tree = shutil.copytree(support.ROOT / "fixtures" / "example", self.new_folder() / "tree")
        program = prefix / "bin" / "shflsync"
        support.run([program, "check", "."], cwd=tree, status=1)
        support.run([program, "fix", "--no-verify", "."], cwd=tree)
        support.run([program, "check", "."], cwd=tree)
        self.assertIn("__shfl_down_sync(0xffffffffu, value, offset)", (tree / "reduce.cuh").read_text())
        self.assertIn("shfl.sync.up.b32", (tree / "scan.cuh").read_text())

    def test_cmake_install(self):
        support.run([support.need("cmake"), "--install", support.BUILD, "--prefix", self.folder])
        self.check_installation(self.folder)

    def test_debian_package(self):
        for tool in ("cpack", "dpkg-deb", "dpkg-shlibdeps", "dpkg-checkbuilddeps", "file"):
            support.need(tool)
        support.run(["cpack", "-B", self.folder], cwd=support.BUILD)
        (package,) = self.folder.glob("shflsync_*.deb")

        depends = support.run(["dpkg-deb", "--field", package, "Depends"]).stdout.strip()
        for name in ("libclang1-", "libclang-common-", "libstdc++-dev", "libglib2.0-0", "libjansson4", "git"):
            self.assertIn(name, depends)
        # Each is a real package, which this machine has.
        control = self.write("control", f"Source: probe\nBuild-Depends: {depends}\n\nPackage: probe\nArchitecture: any\n")
        support.run(["dpkg-checkbuilddeps", "-I", control])

        support.run(["dpkg-deb", "--extract", package, self.folder / "root"])
        self.check_installation(self.folder / "root" / "usr")

    def test_start_up_loads_no_large_library(self):
        libraries = support.run([support.need("ldd"), support.SHFLSYNC]).stdout
        self.assertIn("libglib-2.0", libraries)
        self.assertNotRegex(libraries, "libclang|libLLVM|libgio")
