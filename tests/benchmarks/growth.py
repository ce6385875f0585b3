"""Trees that grow along one axis, to show how time and memory follow. Each is {path: text}."""


def program(helpers, body):
    return (f"{helpers}\n__global__ void kernel(int *data)\n{{\n    int v = data[threadIdx.x];\n{body}"
            "    data[threadIdx.x] = v;\n}\n\nvoid launch(int *data)\n{\n    kernel<<<1, 128>>>(data);\n}\n")


def files(count):
    header = "#pragma once\n\n__device__ inline int shared_helper(int v)\n{\n    return __ballot(v > 0);\n}\n"
    return {"warp.cuh": header} | {
        f"part{n // 20}/unit{n}.cu": program('#include "../warp.cuh"\n', "    if (v & 1)\n        v += shared_helper(__any(v));\n")
        .replace("kernel", f"kernel{n}").replace("launch", f"launch{n}") for n in range(count)}


def sites(count):
    return {"main.cu": program("", "".join(f"    if (v % {n + 2})\n        v += __ballot(v > {n});\n" for n in range(count)))}


def chain(count, call):
    helpers = "__device__ int level0(int v)\n{\n    return __ballot(v > 0);\n}\n" + "".join(
        f"\n__device__ int level{n + 1}(int v)\n{{\n{call.format(callee=f'level{n}')}    return v;\n}}\n" for n in range(count))
    return {"main.cu": program(helpers, f"    if (v & 1)\n        v = level{count}(v);\n")}


def call_depth(count):
    return chain(count, "    v = {callee}(v + 1);\n")


def call_paths(count):
    """2 to the power of `count` paths lead to the site."""
    return chain(count, "    v = {callee}(threadIdx.x + 1);\n    if (v & 2)\n        v = {callee}(7);\n")


def branch_depth(count):
    opening = "".join(f"{'for (; v %' if n % 2 else 'if (v %'} {n + 2}{'; v++' if n % 2 else ''}) {{\n" for n in range(count))
    return {"main.cu": program("", opening + "v += __ballot(v > 0);\n" + "}\n" * count)}


def arms(count):
    """2 to the power of `count` combinations of #if arms."""
    return {"main.cu": program("", "".join(
        f"#ifdef OPTION{n}\n    if (v & 1)\n        v += __ballot(v);\n#else\n    v += __any(v);\n#endif\n" for n in range(count)))}


def functions(count):
    helpers = "".join(f"__device__ int helper{n}(int v)\n{{\n    return __ballot(v > {n});\n}}\n\n" for n in range(count))
    calls = "".join(f"        v += helper{n}(v);\n" for n in range(count))
    return {"main.cu": program(helpers, f"    if (v & 1) {{\n{calls}    }}\n")}


def kernels(count):
    one = program("", "    if (v & 1)\n        v += __ballot(v > 0);\n")
    return {"main.cu": "".join(one.replace("kernel", f"kernel{n}").replace("launch", f"launch{n}") for n in range(count))}


def nested_loops(count):
    opening = "".join(f"for (int i{n} = 0; i{n} < v; i{n}++) {{\n" for n in range(count))
    return {"main.cu": program("", opening + "v += __ballot(v > 0);\n" + "}\n" * count)}


# What grows, how to make it, and the smaller of two sizes.
AXES = [("files", files, 40), ("sites", sites, 300), ("call depth", call_depth, 50), ("call paths", call_paths, 20),
        ("branch depth", branch_depth, 10), ("#if branches", arms, 20), ("functions", functions, 300),
        ("kernels", kernels, 300), ("nested loops", nested_loops, 10)]
