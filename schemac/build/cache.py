"""Built libraries, kept by the content of all that they were made from."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from schemac.build import fingerprints, toolchain

_BUILDS_KEPT = 8  # of one library


class Entry(NamedTuple):
    name: str
    package: Path
    inputs: dict[str, str | None]
    warnings: list[str]


class Cache:
    """The builds of one YAML file with one toolchain."""

    def __init__(self, source: Path, flags: toolchain.Flags, profile: Path | None) -> None:
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "schemac"
        key = fingerprints.digest(source, profile, flags, toolchain.identity(), fingerprints.of_schemac())
        self._folder = Path(os.environ.get("SCHEMAC_CACHE") or home).absolute() / key
        self._source, self._flags, self._profile = source, flags, profile

    def find(self) -> Entry | None:
        for path in self._folder.glob("builds/*/record.json"):
            record = fingerprints.read_record(path)
            if record and fingerprints.still_hold(record["inputs"]) and fingerprints.still_hold(record["outputs"]):
                return Entry(record["name"], path.parent / record["name"], record["inputs"], record["warnings"])
        return None

    def build(self, quiet: bool) -> Entry:
        from schemac.build import package  # with the whole compiler

        with package.locked(self._folder) as lock:
            if entry := self.find():  # another process built it while this one waited
                return entry
            if not quiet:
                print(f"schemac: building {self._source}", file=sys.stderr, flush=True)
            capabilities = toolchain.local_capabilities()
            built = package.build(self._source, self._folder, lock, capabilities, self._flags, self._profile, quiet)
            folder = self._folder / "builds" / fingerprints.digest(built.inputs)
            package.write_package(built, folder / built.name)
            outputs = fingerprints.of_files(folder / built.name / name for name in built.files)
            # Written last: without it, a build that was cut short is never found.
            record = {"name": built.name, "inputs": built.inputs, "outputs": outputs, "warnings": built.warnings}
            fingerprints.write_record(folder / "record.json", record)
            for old in sorted(folder.parent.iterdir(), key=os.path.getmtime)[:-_BUILDS_KEPT]:
                shutil.rmtree(old, ignore_errors=True)
        return Entry(built.name, folder / built.name, built.inputs, built.warnings)
