"""A program as data: a tree of lines, each a name with settings. src/main.rs gives the meaning."""

from collections.abc import Iterable
from dataclasses import dataclass

INDENT = "  "


@dataclass(frozen=True)
class Line:
    name: str
    settings: tuple[tuple[str, str], ...] = ()
    children: tuple["Line", ...] = ()


Program = tuple[Line, ...]


def line(name: str, children: Iterable[Line] = (), /, **settings: object) -> Line:
    """Leaves out a setting that is zero or empty, which is what an absent one means."""
    kept = {key: int(value) if value is True else value for key, value in settings.items() if value}
    return Line(name, tuple((key, str(value)) for key, value in kept.items()), tuple(children))


def show(program: Program, indent: str = "") -> str:
    return "".join(
        indent
        + " ".join([each.name, *map("=".join, each.settings)])
        + "\n"
        + show(each.children, indent + INDENT)
        for each in program
    )


def parse(text: str) -> Program:
    blocks: list[list[str]] = []
    for row in filter(str.strip, text.splitlines()):
        if row.startswith(INDENT):
            blocks[-1].append(row.removeprefix(INDENT))
        else:
            blocks.append([row])
    lines = []
    for head, *body in blocks:
        name, *words = head.split()
        settings = tuple((key, value) for key, _, value in (w.partition("=") for w in words))
        lines.append(Line(name, settings, parse("\n".join(body))))
    return tuple(lines)
