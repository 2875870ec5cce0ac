"""Gets rustdoc's JSON for the crates whose items `tapeless` exports."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Json = Any

WORKSPACE = Path(__file__).resolve().parents[2]
PACKAGES = ["tapeless", "tapeless-runtime", "tapeless-macros"]
# That of Rust 1.95. Each change is in the changelog of the crate `rustdoc-types`.
FORMAT_VERSION = 57


def documented_crates() -> dict[str, Json]:
    """Each crate's JSON, by the crate's name.

    JSON needs RUSTC_BOOTSTRAP, and some build scripts would run again if cargo saw that variable.
    So cargo only checks the dependencies, and rustdoc is called directly.
    """
    metadata = json.loads(output(["cargo", "metadata", "--format-version=1", "--all-features"]))
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}
    packages = [package for package in metadata["packages"] if package["name"] in PACKAGES]
    features = [f"{it['name']}/{feature}" for it in packages for feature in it["features"]]
    libraries = checked_libraries(features)
    with tempfile.TemporaryDirectory() as folder:
        crates = [document(it, nodes[it["id"]], libraries, Path(folder)) for it in packages]
    return {crate["index"][str(crate["root"])]["name"]: crate for crate in crates}


def checked_libraries(features: list[str]) -> dict[str, list[Path]]:
    """The files of each package's library. With these flags, CI's `cargo doc` has made most."""
    command = ["cargo", "check", "--workspace", "--lib", f"--features={','.join(features)}"]
    libraries: dict[str, list[Path]] = {}
    for line in output([*command, "--message-format=json-render-diagnostics"]).splitlines():
        message = json.loads(line)
        if {"lib", "proc-macro"} & set(message.get("target", {}).get("kind", [])):
            # A library that a macro uses is also built in full, perhaps with other features.
            files = [Path(name) for name in message["filenames"]]
            known = libraries.get(message["package_id"])
            if known is None or len(files) < len(known):
                libraries[message["package_id"]] = files
    return libraries


def document(package: Json, node: Json, libraries: dict[str, list[Path]], folder: Path) -> Json:
    target = next(it for it in package["targets"] if it["kind"] in (["lib"], ["proc-macro"]))
    command = ["rustdoc", target["src_path"], "-Zunstable-options", "--output-format=json"]
    command += [f"--crate-name={target['name']}", f"--crate-type={target['kind'][0]}"]
    command += [f"--edition={target['edition']}", f"--out-dir={folder}", "--cap-lints=allow"]
    command += [f'--cfg=feature="{feature}"' for feature in package["features"]]
    if target["kind"] == ["proc-macro"]:
        command.append("--extern=proc_macro")
    for dependency in node["deps"]:
        is_normal = any(kind["kind"] is None for kind in dependency["dep_kinds"])
        # One for another platform was not checked.
        if is_normal and dependency["pkg"] in libraries:
            file = libraries[dependency["pkg"]][0]
            command += [f"--extern={dependency['name']}={file}", f"-Ldependency={file.parent}"]
    output(command, RUSTC_BOOTSTRAP="1")
    crate = json.loads((folder / f"{target['name']}.json").read_text(encoding="utf-8"))
    if crate["format_version"] != FORMAT_VERSION:
        sys.exit(
            f"this rustdoc writes version {crate['format_version']} of its JSON format, but "
            f"tests/api reads version {FORMAT_VERSION}; use Rust 1.95, or update the scripts"
        )
    return crate


def output(command: list[str], **variables: str) -> str:
    environment = os.environ | variables
    done = subprocess.run(command, cwd=WORKSPACE, env=environment, stdout=subprocess.PIPE)
    if done.returncode != 0:
        sys.exit(f"`{' '.join(command[:2])}` failed")
    return done.stdout.decode()
