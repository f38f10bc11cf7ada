"""Run with `python3 -m unittest discover compat/differential`."""

import random
import unittest

from generate import generate
from program import Line, Program, parse, show
from shrink import shrink

LARGE = parse("""
runtime workers=2
pipe
  writer in=task
    write len=9
file append=1
  user in=task buffer=64
    seek len=3
    write len=5000 drops=2 polls=3
    metadata
    read len=1
    flush before=yield
""")
SMALL = "file\n  user\n    write len=1250\n    flush\n"


def steps(program: Program) -> list[Line]:
    return [step for scene in program for actor in scene.children for step in actor.children]


def flushes_a_long_write(program: Program) -> bool:
    long = any(int(dict(step.settings).get("len", 0)) > 1000 for step in steps(program))
    return long and any(step.name == "flush" for step in steps(program))


class Shrinking(unittest.TestCase):
    def test_keeps_only_what_the_failure_needs(self) -> None:
        self.assertEqual(show(shrink(LARGE, flushes_a_long_write)), SMALL)

    def test_shrinks_a_failure_that_shows_in_some_runs(self) -> None:
        chance = random.Random(0)

        def sometimes(program: Program) -> bool:
            return flushes_a_long_write(program) and chance.random() < 0.3

        for _ in range(20):
            self.assertEqual(show(shrink(LARGE, sometimes, most_runs=64)), SMALL)

    def test_keeps_a_program_whose_failure_never_comes_again(self) -> None:
        self.assertEqual(shrink(LARGE, lambda _: False), LARGE)

    def test_gives_its_best_so_far_when_time_is_up(self) -> None:
        failed: list[Program] = []

        def fails(program: Program) -> bool:
            if flushes_a_long_write(program):
                failed.append(program)
            return flushes_a_long_write(program)

        best = shrink(LARGE, fails, out_of_time=lambda: bool(failed))
        self.assertEqual([best], failed)


class Replaying(unittest.TestCase):
    def test_a_seed_and_a_printed_program_give_the_same_program_again(self) -> None:
        for seed in range(50):
            self.assertEqual(parse(show(generate(seed))), generate(seed))
