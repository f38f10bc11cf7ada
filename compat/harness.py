"""What the scripts that run real programs on the facade share."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

# Seconds for a server to start or stop: far more than it needs, even on a loaded machine.
DEADLINE = 60

RUNTIME_FEATURES = {"fs", "net", "process", "rt", "signal", "time"}


def install(package: str) -> None:
    """Installs a Debian package, without starting its services."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        sys.exit(f"please install {package}; on Debian: sudo apt-get install {package}")
    print(f"installing {package}", file=sys.stderr)
    with ExitStack() as undo:
        # Packages ask this program whether they may start a service, and 101 means no.
        policy = Path("/usr/sbin/policy-rc.d")
        if not policy.exists():
            undo.callback(policy.unlink)
            policy.write_text("#!/bin/sh\nexit 101\n")
            policy.chmod(0o755)
        environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        for action in (["update"], ["install", "--no-install-recommends", package]):
            command = ["apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", *action]
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


@contextmanager
def running(
    command: list[str], stop: signal.Signals = signal.SIGTERM, **options: Any
) -> Iterator["subprocess.Popen[str]"]:
    """Runs `command` for the length of the block, then ends it and its children."""
    with subprocess.Popen(command, text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            for request in (stop, signal.SIGKILL):
                if process.poll() is None:
                    os.killpg(process.pid, request)
                try:
                    process.wait(DEADLINE)
                except subprocess.TimeoutExpired:
                    continue


def clean_up_when_terminated() -> None:
    """Makes SIGTERM and SIGHUP unwind the stack, so that no server outlives the script."""
    for kind in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(kind, lambda number, _: sys.exit(128 + number))


def require_gpm_alone(project: Path) -> None:
    """Exits unless `project` has the facade, and the real Tokio only without its runtime."""
    command = ["cargo", "metadata", "--quiet", "--format-version=1"]
    metadata = json.loads(subprocess.check_output(command, cwd=project))
    tokios = {p["id"]: p["version"] for p in metadata["packages"] if p["name"] == "tokio"}
    facades = {key for key, version in tokios.items() if version.startswith("1.999.")}
    if not facades:
        sys.exit(f"{project}: Cargo did not use the patch")
    for node in metadata["resolve"]["nodes"]:
        found = RUNTIME_FEATURES.intersection(node["features"])
        if found and node["id"] in tokios.keys() - facades:
            sys.exit(f"{project}: the real Tokio has parts of its runtime: {sorted(found)}")
