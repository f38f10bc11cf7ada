#!/usr/bin/env python3
"""Measures the facade: axum under wrk and small writes against Tokio, spawning against native gpm.

Each sample is a fresh process with two workers, and the two sides of a row take turns.
Run as root, it installs Debian's wrk if that is missing.
"""

import argparse
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent))

import harness
import stage

SCRATCH = stage.ROOT / "target" / "facade-bench"
CONNECTIONS = 64

Sample = dict[str, float]


@dataclass(frozen=True)
class Figure:
    """A line of a table. The target bounds the facade's median over the baseline's."""

    metric: str
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    def verdict(self, ratio: float) -> list[str]:
        if self.at_most is not None:
            return [f"at most {self.at_most}", "met" if ratio <= self.at_most else "**missed**"]
        if self.at_least is not None:
            return [f"at least {self.at_least}", "met" if ratio >= self.at_least else "**missed**"]
        return ["", ""]


AXUM_ROWS = {
    "plain": [Figure("rate", "requests a second", at_least=1), Figure("p99", "p99, ms", at_most=1)],
    "blocking": [
        Figure("rate", "requests a second"),
        Figure("p99", "p99 of the others, ms", at_most=0.1),
    ],
}
# For each, the tasks that print a line (none for a task that appends), and where stderr leads.
WRITES = {"append": (0, "file"), "print": (4_000, "file"), "print-pipe": (30_000, "pipe")}
ONE_THREAD = "-one-thread"
WRITE_ROWS = {
    name + flavour: [Figure("ns", "ns a line", at_most=1 if tasks else 0.33)]
    for name, (tasks, _) in WRITES.items()
    for flavour in ("", ONE_THREAD)
}
# The workloads of these names in benches/.
SPAWN_ROWS = {
    name: [Figure("ns", "ns a task", at_most=1.2)]
    for name in ["spawn", "spawn-main", "latch", "latch-outside", "chain", "skynet"]
}
ROWS = AXUM_ROWS | WRITE_ROWS | SPAWN_ROWS


@cache
def build(package: Path, patched: bool, program: str) -> Path:
    """Builds a member of the root workspace in a workspace of its own, and gives the program."""
    manifest = (package / "Cargo.toml").read_text()
    name = re.findall(r'^name = "(.+)"', manifest, re.MULTILINE)[0]
    manifest = manifest.replace('path = ".."', f"path = {json.dumps(str(stage.ROOT))}")
    tables = re.split(r"^(?=\[)", (stage.ROOT / "Cargo.toml").read_text(), flags=re.MULTILINE)
    manifest += "".join(t for t in tables if t.startswith(("[workspace.", "[profile.release")))
    if patched:
        manifest += f"[patch.crates-io]\ntokio.path = {json.dumps(str(stage.stage()))}\n"

    project = SCRATCH / f"{name}-{'facade' if patched else 'tokio'}"
    stage.write_if_changed(project / "Cargo.toml", manifest)
    shutil.copytree(package / "src", project / "src", dirs_exist_ok=True)
    if patched:
        harness.require_gpm_alone(project)
    command = ["cargo", "build", "--release", f"--bin={program}", f"--target-dir={SCRATCH}"]
    if subprocess.call(command, cwd=project):
        sys.exit(1)
    return Path(shutil.copy(SCRATCH / "release" / program, project))


def measure(command: list[str], seconds: int) -> Sample:
    """Runs a program that prints its figures as `name value` lines."""
    output = subprocess.check_output(command, text=True, timeout=seconds + harness.DEADLINE)
    if "Socket errors" in output or "Non-2xx" in output:
        sys.exit(f"some requests failed:\n{output}")
    return figures_in(output)


def figures_in(output: str) -> Sample:
    lines = re.findall(r"^(\w+) ([\d.]+)$", output, re.MULTILINE)
    return {name: float(value) for name, value in lines}


def under_wrk(program: Path, row: str, seconds: int) -> Sample:
    with harness.running([str(program)], stdout=subprocess.PIPE) as server:
        assert server.stdout
        url = server.stdout.readline().strip() or sys.exit(f"{program} did not start")
        load = ["wrk", "--threads=1", f"--connections={CONNECTIONS}", f"--duration={seconds}"]
        return measure([*load, "--timeout=30", f"--script={HERE / row}.lua", url], seconds)


def writing(program: Path, row: str) -> Sample:
    tasks, sink = WRITES[row.removesuffix(ONE_THREAD)]
    # Beside the build, since the system's temporary folder is often not on a disk.
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder, open(f"{folder}/err", "w+") as file:
        workload = ["print", str(tasks)] if tasks else ["append", f"{folder}/log"]
        ended = subprocess.run(
            [str(program), *workload, "one-thread" if row.endswith(ONE_THREAD) else "threads"],
            stdout=subprocess.PIPE,
            stderr=file if sink == "file" else subprocess.PIPE,
            text=True,
            timeout=harness.DEADLINE,
            check=False,
        )
        file.seek(0)
        printed = ended.stderr or file.read()
    if ended.returncode or printed != ("x" * 99 + "\n") * tasks:
        sys.exit(f"{program} failed, or printed the wrong lines:\n{printed[-1000:]}")
    return figures_in(ended.stdout)


def sides(row: str, seconds: int) -> list[Callable[[], Sample]]:
    """Builds what `row` needs, and gives a way to sample its baseline, then the facade."""
    if row in AXUM_ROWS:
        if not shutil.which("wrk"):
            harness.install("wrk")
        servers = [build(HERE, patched, "gpm-axum-bench") for patched in (False, True)]
        return [partial(under_wrk, server, row, seconds) for server in servers]
    if row in WRITE_ROWS:
        writers = [build(HERE, patched, "gpm-writes-bench") for patched in (False, True)]
        return [partial(writing, writer, row) for writer in writers]
    # With the patch, what this program calls Tokio is the facade.
    program = str(build(stage.ROOT / "benches", True, "gpm-bench"))
    return [partial(measure, [program, "sample", row, side], 0) for side in ("gpm", "tokio")]


def compare(row: str, samplers: list[Callable[[], Sample]], count: int) -> list[list[str]]:
    """Samples both sides in turn, and gives the row's lines of the table."""
    print(row, end=" ", file=sys.stderr, flush=True)
    samples: list[list[Sample]] = [[], []]
    for turn in range(count):
        for side in (turn % 2, 1 - turn % 2):
            samples[side].append(samplers[side]())
        print(".", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)

    lines = []
    for figure in ROWS[row]:
        values = [[sample[figure.metric] for sample in side] for side in samples]
        ratio = statistics.median(values[1]) / statistics.median(values[0])
        cells = [f"`{row}`", figure.unit, *map(summary, values), f"{ratio:.3f}"]
        lines.append(cells + figure.verdict(ratio))
    return lines


def summary(values: list[float]) -> str:
    figures = statistics.median(values), min(values), max(values)
    return "{} ({} to {})".format(*(f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; all by default")
    parser.add_argument("--samples", type=int, default=7, help="for each side of a row")
    parser.add_argument("--seconds", type=int, default=2, help="of load in a sample of axum")
    parser.add_argument("--build-only", action="store_true", help="build, and measure nothing")
    args = parser.parse_args()
    if unknown := set(args.rows) - ROWS.keys():
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    if min(args.samples, args.seconds) < 1:
        parser.error("--samples and --seconds must be at least 1")
    harness.clean_up_when_terminated()

    samplers = {row: sides(row, args.seconds) for row in args.rows or ROWS}
    if args.build_only:
        return
    lines = {row: compare(row, samplers[row], args.samples) for row in samplers}

    print(f"Medians of {args.samples} samples, with their ranges.")
    for baseline, rows in (("Tokio", AXUM_ROWS | WRITE_ROWS), ("Native gpm", SPAWN_ROWS)):
        if table := [line for row in rows for line in lines.get(row, [])]:
            print(f"\n| Name | Unit | {baseline} | Facade | Ratio | Target | Result |")
            print("|---|---|--:|--:|--:|---|---|")
            for line in table:
                print(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    main()
