#!/usr/bin/env python3
"""Copies the Tokio facade under target/ and prints the copy's path.

The facade takes the real Tokio from its git repository. The copy takes the same release from
where Cargo unpacks it from crates.io, so it builds with access to a registry alone.
"""

import functools
import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FACADE = ROOT / "compat" / "tokio"
# As deep as the facade, so that its relative path to gpm holds.
STAGED = ROOT / "target" / "tokio-facade"

GIT_SOURCE = re.compile(r'git = "[^"]+", tag = "tokio-([0-9.]+)"')
CARGO_OUTPUT = {"target", "Cargo.lock"}


def write_if_changed(path: Path, content: str | bytes) -> None:
    """Leaves an unchanged file's mtime alone, so that Cargo does not rebuild it."""
    data = content.encode() if isinstance(content, str) else content
    if not path.is_file() or path.read_bytes() != data:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def tokio_version() -> str:
    """The release of the real Tokio that the facade builds on."""
    versions = GIT_SOURCE.findall((FACADE / "Cargo.toml").read_text())
    if len(versions) != 1:
        raise SystemExit(f"{FACADE}/Cargo.toml: expected one line with Tokio's git URL and tag")
    return str(versions[0])


@functools.cache
def real_tokio() -> Path:
    """The folder where Cargo unpacks that release, which it downloads if need be."""
    manifest = ROOT / "target" / "tokio-source" / "Cargo.toml"
    write_if_changed(manifest.with_name("lib.rs"), "")
    write_if_changed(
        manifest,
        '[package]\nname = "tokio-source"\nedition = "2024"\n[lib]\npath = "lib.rs"\n'
        f'[dependencies]\ntokio = "={tokio_version()}"\n[workspace]\n',
    )
    command = ["cargo", "metadata", "-q", "--format-version=1", f"--manifest-path={manifest}"]
    packages = json.loads(subprocess.check_output(command))["packages"]
    return next(Path(p["manifest_path"]).parent for p in packages if p["name"] == "tokio")


def sources(folder: Path) -> set[Path]:
    """The files in a crate's folder that Cargo did not make, relative to it."""
    tops = [top for top in folder.glob("*") if top.name not in CARGO_OUTPUT]
    paths = tops + [path for top in tops for path in top.rglob("*")]
    return {path.relative_to(folder) for path in paths if path.is_file()}


def stage() -> Path:
    """Makes or refreshes the copy, and gives its folder."""
    wanted = sources(FACADE)
    for name in sources(STAGED) - wanted:
        (STAGED / name).unlink()
    for name in wanted:
        content = (FACADE / name).read_bytes()
        if name == Path("Cargo.toml"):
            local = f"path = {json.dumps(str(real_tokio()), ensure_ascii=False)}"
            content = GIT_SOURCE.sub(local.replace("\\", r"\\"), content.decode()).encode()
        write_if_changed(STAGED / name, content)
    return STAGED


if __name__ == "__main__":
    print(stage())
