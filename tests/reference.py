"""The docs that are made from the code. `python -m tests.reference` rewrites them."""

import functools
import inspect
import json
import re
from pathlib import Path

import ldpsim
from ldpsim.scenario.schema import json_schema

DOCS = Path(__file__).parent.parent / "docs"
INTRODUCTION = """\
# API reference

Each name, with the first line of its docstring; `help()` has the rest. Every `rng` takes a seed or
a numpy `Generator`, and `None` gives cryptographic randomness. Bad input raises a subclass of
`ldpsim.LdpsimError`. This page is made from the code.
"""


def call(name, item):
    if not callable(item) or (inspect.isclass(item) and issubclass(item, Exception)):
        return name
    parameters = [
        each.replace(annotation=each.empty, default=plain(each.default))
        for each in inspect.signature(item).parameters.values()
        if each.name not in ("self", "cls")
    ]
    return name + str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def plain(default):
    simple = default is inspect.Parameter.empty or re.fullmatch(r"[\w.'()+-]+", repr(default))
    return default if simple else ...


def row(name, item):
    summary = (inspect.getdoc(item) or "").split("\n")[0].replace("|", r"\|")
    return f"| `{call(name, item)}` | {summary} |"


def rows(name, item):
    yield row(name, item)
    kinds = (property, functools.cached_property, classmethod, type(row))
    for member, value in vars(item).items() if inspect.isclass(item) else ():
        if not member.startswith("_") and isinstance(value, kinds) and value.__doc__:
            yield row(f"{name}.{member}", getattr(item, member))


def section(module):
    items = {name: getattr(module, name) for name in sorted(module.__all__)}
    lines = [f"\n## `{module.__name__}`\n\n| Name | What it is |\n|---|---|"]
    for name, item in items.items():
        above = module is not ldpsim and name in ldpsim.__all__ and getattr(ldpsim, name) is item
        if (inspect.isclass(item) or inspect.isfunction(item)) and not above:
            lines += rows(name, item)
    inner = [section(item) for item in items.values() if inspect.ismodule(item)]
    return "\n".join([*lines, *inner])


def generated():
    schema = json.dumps(json_schema(), indent=1, ensure_ascii=False)
    return {"api.md": f"{INTRODUCTION}{section(ldpsim)}\n", "scenario.schema.json": f"{schema}\n"}


if __name__ == "__main__":
    for file, text in generated().items():
        (DOCS / file).write_text(text, encoding="utf-8")
