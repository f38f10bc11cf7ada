"""Makes a failing program small. Any line or setting can go, and what is left is still valid."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from program import Line, Program


def without_lines(program: Program) -> Iterator[Program]:
    """The program less a run of lines, longest first, and then the same within each line."""
    size = len(program)
    while size:
        for start in range(0, len(program), size):
            yield program[:start] + program[start + size :]
        size //= 2
    for index, line in enumerate(program):
        for children in without_lines(line.children):
            yield (*program[:index], replace(line, children=children), *program[index + 1 :])


def simpler_settings(line: Line) -> Iterator[Line]:
    for index, (key, value) in enumerate(line.settings):
        before, after = line.settings[:index], line.settings[index + 1 :]
        yield replace(line, settings=before + after)
        if value.isdigit() and int(value) > 1:
            for number in sorted({1, int(value) // 2}):
                yield replace(line, settings=(*before, (key, str(number)), *after))
    for children in with_simpler_settings(line.children):
        yield replace(line, children=children)


def with_simpler_settings(program: Program) -> Iterator[Program]:
    for index, line in enumerate(program):
        for simpler in simpler_settings(line):
            yield (*program[:index], simpler, *program[index + 1 :])


def shrink(
    program: Program,
    fails: Callable[[Program], bool],
    most_runs: int = 16,
    out_of_time: Callable[[], bool] = lambda: False,
) -> Program:
    """Gives a program that has failed, and of which no simpler form did in `most_runs` runs.

    A failure may show in only some runs. One run of each candidate makes quick progress, and
    the number rises only when that finds nothing more.
    """
    runs = 1
    while True:
        before = program
        for candidates in (without_lines, with_simpler_settings):
            # After a success the pass goes on from the same place, not from the start.
            index, remaining = 0, list(candidates(program))
            while index < len(remaining):
                if out_of_time():
                    return program
                if any(fails(remaining[index]) for _ in range(runs)):
                    program = remaining[index]
                    remaining = list(candidates(program))
                else:
                    index += 1
        if program == before:
            if runs >= most_runs:
                return program
            runs = min(runs * 4, most_runs)
