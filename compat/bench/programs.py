"""Builds the programs under test, on the real Tokio or on a checkout's facade."""

import json
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import harness
import stage

SCRATCH = stage.ROOT / "target" / "facade-bench"


@cache
def build(package: Path, program: str, checkout: Path | None) -> Path:
    """Builds a member of the root workspace in a workspace of its own, and gives the program.

    It runs on the facade of `checkout`, or else on the real Tokio.
    """
    manifest = (package / "Cargo.toml").read_text()
    name = re.findall(r'^name = "(.+)"', manifest, re.MULTILINE)[0]
    manifest = manifest.replace('path = ".."', f"path = {json.dumps(str(checkout or stage.ROOT))}")
    tables = re.split(r"^(?=\[)", (stage.ROOT / "Cargo.toml").read_text(), flags=re.MULTILINE)
    manifest += "".join(t for t in tables if t.startswith(("[workspace.", "[profile.release")))
    project = SCRATCH / f"{name}-tokio"
    if checkout:
        facade = subprocess.check_output([sys.executable, checkout / "compat/stage.py"], text=True)
        manifest += f"[patch.crates-io]\ntokio.path = {json.dumps(facade.strip())}\n"
        project = SCRATCH / f"{name}-{'facade' if checkout == stage.ROOT else 'other-facade'}"

    stage.write_if_changed(project / "Cargo.toml", manifest)
    shutil.copytree(package / "src", project / "src", dirs_exist_ok=True)
    if checkout:
        harness.require_gpm_alone(project)
    command = ["cargo", "build", "--release", f"--bin={program}", f"--target-dir={SCRATCH}"]
    if subprocess.call(command, cwd=project):
        sys.exit(1)
    return Path(shutil.copy(SCRATCH / "release" / program, project))
