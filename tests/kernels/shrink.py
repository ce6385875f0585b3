"""Cuts a generated program down to what a failure needs."""

import copy
import dataclasses

import lockstep as ls


def parts(node):
    """(key, value) of each thing directly inside a node, a list or a tuple."""
    if isinstance(node, (list, tuple)):
        return list(enumerate(node))
    if dataclasses.is_dataclass(node):
        return [(field.name, getattr(node, field.name)) for field in dataclasses.fields(node)]
    return []


def replaced(node, key, part):
    if isinstance(node, (list, tuple)):
        return type(node)([*node[:key], part, *node[key + 1:]])
    changed = copy.copy(node)
    setattr(changed, key, part)
    return changed


def simpler(node, within_expressions):
    """Yields copies of a node with one thing removed, the largest cuts first."""
    if isinstance(node, ls.Expression) and not within_expressions:
        return
    if isinstance(node, list):
        for index, item in enumerate(node):
            yield node[:index] + node[index + 1:]
            for _, body in parts(item) if isinstance(item, (ls.If, ls.Loop, ls.Labelled)) else []:
                if isinstance(body, list) and body:
                    yield node[:index] + body + node[index + 1:]
    elif isinstance(node, ls.Expression) and not isinstance(node, (ls.Name, ls.Constant)):
        yield ls.Constant(1)
        yield ls.Name("c")
        yield from (part for _, part in parts(node) if isinstance(part, ls.Expression))
    for key, part in reversed(parts(node)):
        for smaller in simpler(part, within_expressions):
            yield replaced(node, key, smaller)


def sweep(program, still_fails, within_expressions):
    candidates, position = list(simpler(program, within_expressions)), 0
    while position < len(candidates):
        try:
            fails = still_fails(candidates[position].text())
        except ls.Unusable:
            fails = False
        if fails:
            program = candidates[position]
            candidates = list(simpler(program, within_expressions))
        else:
            position += 1
    return program


def shrink(program, still_fails):
    """`still_fails` takes a program's text. Whole statements go first, since each try costs a compilation."""
    for within_expressions in (False, False, True, False):
        program = sweep(program, still_fails, within_expressions)
    return program
