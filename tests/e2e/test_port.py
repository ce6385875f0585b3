"""--port: build files, removed calls and fields, texture references, and the list of what is left."""

import json
import re
import shutil

import support

PAIR = "-gencode arch=compute_{0},code=sm_{0}".format
FIND_CUDA = "find_package(CUDA REQUIRED)\n"
THRUST = "#include <thrust/sort.h>\n"


class Porting(support.Case):
    def port(self, files, *options, status=0):
        """The files after a port for CUDA 13, which a second run must leave as they are."""
        folder = self.new_folder()
        support.write_files(folder, files)
        self.output = self.shflsync("fix", "--port", "--no-verify", *options, cwd=folder, status=status).stdout
        once = support.snapshot(folder)
        self.shflsync("fix", "--port", "--no-verify", *options, cwd=folder, status=status)
        self.assertEqual(support.snapshot(folder), once)
        return {name: support.decode(text) for name, text in once.items()}

    def assert_ports(self, name, cases, *options):
        for before, after in cases:
            for line_end in ("\n", "\r\n"):
                with self.subTest(before):
                    self.assertEqual(self.port({name: before.replace("\n", line_end)}, *options)[name],
                                     (before if after is None else after).replace("\n", line_end))


class Architectures(Porting):
    def test_make(self):
        self.assert_ports("Makefile", [
            ("a:\n\tnvcc -arch sm_20 a.cu # -arch=sm_13\n", "a:\n\tnvcc -arch sm_90 a.cu # -arch=sm_13\n"),
            (f"A = {PAIR(30)} \\\n    {PAIR(80)} \\\n    {PAIR(35)}\n", f"A = {PAIR(80)} \\\n    {PAIR(90)}\n"),
            (f"A = -O2\nA += {PAIR(30)}\nA += {PAIR(35)}\nA += {PAIR(50)} -g\n", f"A = -O2\nA += {PAIR(90)}\nA += -g\n"),
            (f"ifdef OLD\nA += {PAIR(30)}\nelse\nA += {PAIR(35)}\nendif\n", f"ifdef OLD\nA += {PAIR(90)}\nelse\nA += {PAIR(90)}\nendif\n"),
            (f"K = {PAIR(30)}\nM = {PAIR(50)}\nA = $(K) $(M)\n", f"K = {PAIR(90)}\nM =\nA = $(K) $(M)\n"),
            ('A = -gencode=arch=compute_50,code=\\"sm_50,sm_52,compute_50\\"\n', 'A = -gencode=arch=compute_90,code=\\"sm_90,compute_90\\"\n'),
            ("A = --gpu-architecture=compute_20 --gpu-code=sm_21\n", "A = --gpu-architecture=compute_90 --gpu-code=sm_90\n"),
            ("A = -arch=compute_20 -code=sm_20 -code=sm_30 -code=sm_35 -O2\n", "A = -arch=compute_90 -code=sm_90 -O2\n"),
            ("BITS = 32\nCC = 35\nGPU = sm_$(CC)\nA = -m$(BITS) -arch=$(GPU)\n", "BITS = 32\nCC = 90\nGPU = sm_$(CC)\nA = -m$(BITS) -arch=$(GPU)\n"),
            ("ALL ?= 30 75\n$(foreach s,$(ALL),$(eval A += -gencode arch=compute_$(s),code=sm_$(s)))\n",
             "ALL ?= 75 90\n$(foreach s,$(ALL),$(eval A += -gencode arch=compute_$(s),code=sm_$(s)))\n"),
            ("A = -arch=sm_80\n", "A = -arch=sm_80 -gencode=arch=compute_90,code=sm_90\n"),
            ("a:\n\tnvcc -cubin -arch=sm_80 a.cu\n", "a:\n\tnvcc -cubin -arch=sm_90 a.cu\n"),
            ("A = $(filter-out -arch=sm_20,$(B)) -arch=sm_35\n", "A = $(filter-out -arch=sm_20,$(B)) -arch=sm_90\n"),
            ("code = -arch=sm_$(1)\na:\n\t@echo a; nvcc $(call code,30) -arch=sm_30\n", "code = -arch=sm_$(1)\na:\n\t@echo a; nvcc $(call code,90) -arch=sm_90\n"),
            ("a: a.cu\n\t/usr/local/cuda-0.1/bin/nvcc -c a.cu\n\tgcc a.o -lcudart\n", "a: a.cu\n\t/usr/local/cuda/bin/nvcc -c a.cu\n\tgcc a.o -lcudart -lstdc++\n"),
            ("ifdef H100\nA = -arch=sm_90\nelse\nA = -arch=sm_80\nendif\n", None),
            ("A = -arch=sm_35 # shflsync: ignore\nB = -Xcompiler -arch x86_64 -arch=native\n", None),
        ], "--arch=sm_90")

    def test_several_gpus_and_none(self):
        self.assert_ports("rules.mk", [
            ("A = -arch=sm_35\n", "A = -arch=sm_80 -gencode=arch=compute_90,code=sm_90\n"),
            ("SM = 35\nA = -arch=sm_$(SM)\n", "SM = 80\nA = -arch=sm_$(SM)\n"),
            (f"A = {PAIR(35)} -gencode arch=compute_35,code=compute_35\n", f"A = {PAIR(80)} {PAIR(90)} -gencode arch=compute_90,code=compute_90\n"),
        ], "--arch=9.0,sm_80")
        self.assert_ports("rules.mk", [("SM = 35\nA = -arch=sm_$(SM)\n", "SM = 80\nA = -arch=sm_$(SM)\n")], "--arch=90-virtual;8.0+PTX")
        self.assert_ports("rules.mk", [(f"A = {PAIR(35)}\n", f"A = {PAIR(75)} -gencode arch=compute_75,code=compute_75\n"),
                                       (f"A = {PAIR(35)} {PAIR(86)}\n", f"A = {PAIR(86)}\n")])

    def test_cmake_keeps_older_toolkits_where_it_knows_the_version(self):
        self.assert_ports("CMakeLists.txt", [
            (f"{FIND_CUDA}list(APPEND F {PAIR(30)})\nlist(APPEND F {PAIR(50)})\nlist(APPEND F {PAIR(60)}) # Pascal\n",
             f"{FIND_CUDA}if(CUDA_VERSION VERSION_LESS 11.0)\n  list(APPEND F {PAIR(30)})\nelse()\n  list(APPEND F {PAIR(90)})\nendif()\n"
             f"if(CUDA_VERSION VERSION_LESS 13.0)\n  list(APPEND F {PAIR(50)})\n  list(APPEND F {PAIR(60)}) # Pascal\nendif()\n"),
            ("project(a CUDA)\nset_property(TARGET a PROPERTY CUDA_ARCHITECTURES 35-real 75)\n",
             "project(a CUDA)\nif(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.0)\n  set_property(TARGET a PROPERTY CUDA_ARCHITECTURES 35-real 75)\n"
             "else()\n  set_property(TARGET a PROPERTY CUDA_ARCHITECTURES 75 90-real)\nendif()\n"),
            ('set(CMAKE_CUDA_ARCHITECTURES "52;61")\nproject(a CUDA)\n', 'set(CMAKE_CUDA_ARCHITECTURES "90")\nproject(a CUDA)\n'),
            ("set(GPUS 3.0 8.0)\nforeach(g IN LISTS GPUS)\n  list(APPEND F -arch=sm_${g})\nendforeach()\n",
             "set(GPUS 8.0 9.0)\nforeach(g IN LISTS GPUS)\n  list(APPEND F -arch=sm_${g})\nendforeach()\n"),
            (f"{FIND_CUDA}if(NOT (CUDA_VERSION_MAJOR GREATER 8) AND X)\n  set(F -arch=sm_20)\nelse()\n  set(F -arch=sm_90)\nendif()\n", None),
            (f"target_compile_options(a PRIVATE {PAIR(75)})\n", f"target_compile_options(a PRIVATE {PAIR(75)};{PAIR(90).replace(' ', '=')})\n"),
            (f"{FIND_CUDA}list(REMOVE_ITEM F -arch=sm_20)\nmessage(\"not for sm_20\")\n", None),
        ], "--arch=sm_90")

    def test_python_and_shell(self):
        self.assert_ports("setup.py", [
            ("args = ['-O2',\n        '-gencode', 'arch=compute_30,code=sm_30',\n        '-gencode', 'arch=compute_35,code=sm_35']\n",
             "args = ['-O2',\n        '-gencode', 'arch=compute_80,code=sm_80',\n        '-gencode', 'arch=compute_90,code=sm_90']\n"),
            ('args = ["-arch=sm_35"]\n', 'args = ["-arch=sm_80", "-gencode=arch=compute_90,code=sm_90"]\n'),
            ('os.environ["TORCH_CUDA_ARCH_LIST"] = "3.5;5.2+PTX"\n', 'os.environ["TORCH_CUDA_ARCH_LIST"] = "8.0+PTX;9.0+PTX"\n'),
            ('for cc in (30, 52):\n    args.append(f"-arch=sm_{cc}")\n', 'for cc in (80, 90):\n    args.append(f"-arch=sm_{cc}")\n'),
        ], "--arch=80,90")
        self.assert_ports("build.sh", [
            ("#!/bin/sh\nSM=${SM:-35}\nnvcc -arch=sm_$SM a.cu\n", "#!/bin/sh\nSM=${SM:-90}\nnvcc -arch=sm_$SM a.cu\n"),
            ("cmake -DCMAKE_CUDA_ARCHITECTURES=61 ..\n", "cmake -DCMAKE_CUDA_ARCHITECTURES=90 ..\n"),
            ("for i in 30 35; do nvcc -arch=sm_$i; done\nfor i in 10 20; do ./a $i; done\n", "for i in 90; do nvcc -arch=sm_$i; done\nfor i in 10 20; do ./a $i; done\n"),
        ], "--arch=90")
        self.assert_ports("setup.py", [("ALL = (35, 50)\nf = ['-arch=sm_{0}'.format(a) for a in ALL]\n", "ALL = (90,)\nf = ['-arch=sm_{0}'.format(a) for a in ALL]\n")], "--arch=90")

    def test_a_variable_is_followed_only_where_it_is_shared(self):
        ported = self.port({"gpu/Makefile": "include ../config.mk\nA = -arch=sm_$(ARCH)\n", "config.mk": "ARCH ?= 35\n",
                            "cpu/Makefile": "ARCH = 32\nA = -m$(ARCH)\n", "build.sh": "make -C gpu ARCH=52\n"}, "--arch=90")
        self.assertEqual([ported[name].split("\n")[0] for name in ("config.mk", "cpu/Makefile", "build.sh")],
                         ["ARCH ?= 90", "ARCH = 32", "make -C gpu ARCH=90"])

    def test_what_is_not_understood_is_said_and_not_edited(self):
        for name, text, status, says in (("CMakeLists.txt", "set(F -arch=sm_35\n", 1, "brackets do not pair up"),
                                         ("Makefile", "SM = $(shell cat gpu)\nA = -arch=sm_$(SM)\n", 0, "could not be followed"),
                                         ("Makefile", "A = --gpu-name sm_13\n", 0, "check by hand")):
            self.assertEqual(self.port({name: text}, status=status)[name], text)
            self.assertIn(says, self.output)

    def test_without_the_option_they_are_notes(self):
        support.need_nvcc()
        self.write("CMakeLists.txt", f"# -arch=sm_20\nset(F -gencode arch=compute_20,code=sm_21 {PAIR(75)})\n"
                                     "set(CMAKE_CUDA_ARCHITECTURES\n    75\n    30-real)\n"
                                     'set_target_properties(k PROPERTIES CUDA_ARCHITECTURES "20;80" CUDA_STANDARD 11)\n'
                                     'set(CUDA_ARCH_BIN "2.0 2.1(2.0) 7.5" CACHE STRING "Since 1.3")\n')
        self.write("Makefile", "SMS ?= 75 \\\n  30\nJOBS = 20\n")
        self.assertEqual([(note["line"], note["message"].split("rejects ")[1]) for note in self.report(status=0)["notes"]],
                         [(2, "sm_20, sm_21"), (4, "sm_30"), (6, "sm_20"), (7, "sm_20, sm_21"), (1, "sm_30")])

    def test_the_dialect_rises_only_for_thrust_and_only_for_nvcc(self):
        makefile = "CXXFLAGS = -std=c++11\nCOMMON = --std=c++11\na: a.cu\n\tnvcc $(COMMON) a.cu\n"
        ported = self.port({"a/Makefile": makefile, "a/a.cu": '#include "a.cuh"\n', "a/a.cuh": THRUST,
                            "b/Makefile": makefile.replace("a.cu", "b.cu"), "b/b.cu": "int b;\n"})
        self.assertEqual(ported["a/Makefile"], makefile.replace("--std=c++11", "--std=c++17"))
        self.assertNotIn("17", ported["b/Makefile"])


class Sources(Porting):
    def assert_body_ports(self, head, cases):
        for before, after in cases:
            with self.subTest(before):
                ported = self.port({"a.cpp": f"{head}\nvoid f() {{ {before} }}\n"})["a.cpp"]
                self.assertEqual(ported.splitlines()[-1], f"void f() {{ {after or before} }}")

    def test_a_field_goes_by_the_type_of_its_object(self):
        self.assert_body_ports("struct Cpu { int clockRate; }; typedef cudaDeviceProp Gpu; struct Node { Gpu gpu; Cpu cpu; } *n;", [
            ("cudaDeviceProp a, *b; use(a.clockRate, b->clockRate);", "cudaDeviceProp a, *b; use(legacy_clockRate(a), legacy_clockRate(*b));"),
            ("use(n[1].gpu.clockRate / n->cpu.clockRate);", "use(legacy_clockRate(n[1].gpu) / n->cpu.clockRate);"),
            ("use(static_cast<Gpu *>(n)->clockRate);", "use(legacy_clockRate(*static_cast<Gpu *>(n)));"),
            ("Cpu p; void g(Gpu &p); use(p.clockRate);", None),
            ("Cpu p; { Gpu p; } use(p.clockRate);", None),
            ("if (1) (*some()).computeMode ? a() : b();", "if (1) legacy_computeMode((*some())) ? a() : b();"),
            ('/* cudaThreadExit() */ puts("cudaThreadExit()");', None),
        ])

    def test_a_call_goes_by_its_arguments(self):
        self.assert_body_ports("#define WAIT cudaThreadSynchronize()", [
            ("cudaMemPrefetchAsync(p, f(a, b), 0);", "legacy_cudaMemPrefetchAsync(p, f(a, b), 0, 0);"),
            ("::cuCtxCreate(&c, 0, d);", "legacy_cuCtxCreate(&c, 0, d);"),
            ("cuCtxCreate(&c, NULL, 0, d);", None),
        ])

    def test_a_symbol_in_a_string_is_the_global(self):
        self.assertIn("(::dt, &dt", self.port({"a.cu": '__constant__ float dt;\nvoid f(float dt) { cudaMemcpyToSymbol("dt", &dt, 4); }\n'})["a.cu"])

    def test_an_atomic_for_the_host_stays(self):
        text = "#ifndef __CUDACC__\nEVERYWHERE double atomicAdd(double *a, double b);\n#endif\nstatic float atomicAdd(float *a, float b);\n"
        self.assertEqual(self.port({"a.h": text}), {"a.h": text})

    def test_a_setting_is_applied_unless_a_binding_must_follow(self):
        for rest, applied in (("cudaMalloc(&p, 4); check(cudaBindTexture(0, t, p));", False), ("run(); cudaBindTexture(0, t, p);", True),
                              ("if (first) cudaBindTexture(0, t, p);", True), ("if (first) { cudaBindTexture(0, t, p); }", True)):
            ported = self.port({"a.cu": f"texture<float> t;\nvoid f() {{\n    t.normalized = 1;\n    {rest}\n}}\n"})
            self.assertEqual("    apply_texture_settings(t);\n" in ported["a.cu"], applied, rest)

    def test_a_late_setting_must_hear_of_freed_arrays(self):
        files = {"a.cu": "texture<float> t;\n", "b.cpp": "void g() { cudaFreeArray(array); }\n"}
        self.assertEqual(self.port(files)["b.cpp"], files["b.cpp"])
        files["a.cu"] += "void f() { t.normalized = 1; }\n"
        self.assertIn('#include "cuda_legacy.h"', self.port(files)["b.cpp"])

    def test_what_no_current_toolkit_compiles_stays(self):
        text = "#if CUDART_VERSION < 4000\nvoid f() { cudaThreadExit(); }\ntexture<float> t;\n#endif\n"
        self.assertEqual(self.port({"a.cu": text}), {"a.cu": text})

    def test_what_cannot_keep_its_meaning_is_left(self):
        for text, says in (("void f(cudaDeviceProp p) { p.clockRate = 1; }", "a variable of your own"),
                           ("void f() { cusparseScsrmv(); }", "use cusparseSpMV"),
                           ("texture<float> t(1, cudaFilterModeLinear);", "arguments would be lost"),
                           ("struct A { static texture<float> t; };", "a member of a class")):
            self.assertIn(text, self.port({"a.cu": text + "\n"}, status=1)["a.cu"])
            self.assertIn(says, self.output)

    def test_a_reference_in_inline_ptx_is_named(self):
        self.port({"a.cu": 'texture<float> t;\n__device__ void f() { asm("tex.1d.v4.f32.s32 {a, b, c, d}, [t, {0}];"); }\n'})
        self.assertRegex(self.output, r"a\.cu:4:.*PTX cannot name a reference")

    def test_the_linker_may_be_named_in_an_included_file(self):
        files = {"Makefile": "include tools.mk\na: a.cu\n\t$(LINK) a.o -lcudart\n", "tools.mk": "LINK = gcc\n"}
        self.assertIn("-lcudart -lstdc++", self.port(files)["Makefile"])
        self.assertNotIn("stdc++", self.port({**files, "tools.mk": "LINK = g++\n"})["Makefile"])

    def test_only_declarations_of_references_change(self):
        others = "typedef texture<int> Table;\nvoid f(texture<int> a, Table &b, int texture) { if (texture < 3 && b > a) {} }\n"
        ported = self.port({"src/a.cu": others + "extern Table c;\n#define DECLARE(n) static texture<int> n;\n", "lib/b.cu": "surface<void> s;\n", "Makefile": "F = -rdc=true\n"})
        self.assertEqual(ported["src/a.cu"], '#include "../cuda_legacy.h"\n\n' + others +
                         "extern TEXTURE_REFERENCE Table c;\n#define DECLARE(n) static TEXTURE_REFERENCE texture<int> n;\n")
        self.assertIn("#define SURFACE_REFERENCE", ported["cuda_legacy.h"])

    def test_a_later_run_adds_to_the_header(self):
        first = self.port({"a.cu": "texture<float> t;\n"})
        second = self.port({**first, "a.cu": first["a.cu"] + "int f(cudaDeviceProp p) { return p.clockRate; }\n"})
        self.assertTrue(second["cuda_legacy.h"].startswith(first["cuda_legacy.h"]))
        self.assertIn("#define legacy_clockRate", second["cuda_legacy.h"])
        self.assertEqual(second["a.cu"].count("#include"), 1)

    def test_nothing_is_written_outside_the_named_paths(self):
        self.assertEqual(self.port({"a.cu": "texture<float> t;\n"}, "a.cu", status=1), {"a.cu": "texture<float> t;\n"})
        self.assertIn("name its folder", self.output)


class WholeProject(support.Case):
    def setUp(self):
        super().setUp()
        shutil.copytree(support.ROOT / "tests/e2e/old_project", self.folder, dirs_exist_ok=True)
        self.commit()

    @support.once_for_both_builds
    def test_it_builds_with_its_own_files(self):
        support.need_nvcc()
        self.assertIn("4 of 4 units compile", self.shflsync("fix", "--port", "--arch=sm_90").stdout)
        support.run([support.need("cmake"), "-B", "build"], cwd=self.folder)
        support.run([support.need("cmake"), "--build", "build"], cwd=self.folder)
        support.run([support.need_nvcc12(), "-c", "references.cu", "main.cpp"], cwd=self.folder)
        if shutil.which("nvidia-smi"):
            support.run(["build/old_project"], cwd=self.folder)

    def test_without_the_option_obstacles_are_only_counted(self):
        count = sum("verdict" not in finding for finding in self.report("--port")["findings"])
        self.assertIn(f"Left: {count} obstacles to the build (see --port).", self.shflsync("fix", "--no-verify").stdout)
        self.assertEqual(self.git("status", "--short").stdout, " M runtime.cu\n")

    def test_a_patch_gives_the_port_a_commit_of_its_own(self):
        self.write(".shflsync.ini", "[shflsync]\nport = true\n")
        self.commit()
        series = self.shflsync("patch", "--no-verify").stdout
        self.assertEqual(re.findall(r"Subject: \[PATCH (.*?)\] (\w+)", series), [("1/2", "Use"), ("2/2", "Build")])
        self.shflsync("fix", "--no-verify")
        fixed = support.snapshot(self.folder)
        self.git("stash", "--include-untracked")
        self.git("am", input=series)
        self.assertEqual(support.snapshot(self.folder), fixed)
        self.assertEqual(self.git("show", "--format=", "--name-only", "HEAD~").stdout, "runtime.cu\n")


class WhatIsLeft(support.Case):
    def left(self, files, status):
        support.need_nvcc()
        support.write_files(self.folder, files)
        report = json.loads(self.shflsync("fix", "--port", "--format=json", status=status).stdout)
        return [(f["file"], f["rule"], f["severity"], len(f["notes"])) for f in report["findings"] if not f["fixed"]]

    def test_each_unit_is_compiled_and_each_cause_is_listed_once(self):
        files = {"a.cu": "int a = gone;\n", "b.cu": "int b = gone;\n", "c.cu": "#include <helper_cuda.h>\n",
                 "d.c": "#include <cuda_runtime.h>\nvoid d(void *p) { int *q = p; cudaThreadExit(); }\n"}
        self.assertEqual(self.left(files, 1), [("a.cu", "compile-error", "error", 1), ("c.cu", "removed-api", "error", 0)])
        self.assertIn("cudaDeviceReset", self.read("d.c"))

    def test_a_macro_that_the_build_defines_is_no_obstacle(self):
        self.assertEqual(self.left({"a.cu": "int a = SIZE;\n", "Makefile": "a:\n\tnvcc -DSIZE=4 a.cu\n"}, 0),
                         [("a.cu", "compile-error", "warning", 0)])

    def test_a_header_that_the_build_makes_is_no_obstacle(self):
        self.assertEqual(self.left({"a.cu": '#include "version.h"\n', "Makefile": "version.h:\n\ttouch $@\n"}, 0),
                         [("a.cu", "compile-error", "warning", 0)])

    def test_a_port_that_breaks_a_unit_is_refused(self):
        text = "struct A { int clockRate; };\nnamespace n { typedef A cudaDeviceProp; int f(cudaDeviceProp p) { return p.clockRate; } }\n"
        self.left({"a.cu": text}, 3)
        self.assertEqual(support.snapshot(self.folder), {"a.cu": text.encode()})


if __name__ == "__main__":
    support.main()
