"""Which files of an output folder are a job's own, and removing those that it no longer makes."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from schemac.output import is_inside_output
from schemac.reruns.record import Entries, Record, holds

# The owner of a file that already had the right content, and that no run of this job has written.
FOUND = ""


class Ownership:
    def __init__(self, records: Iterable[Record], author: str, owners: Collection[str]) -> None:
        self._mine: Entries = {}
        self._claims: dict[tuple[str, str], list[str]] = {}  # the newest of each other author and owner
        self.written: set[str] = set()  # by this author, for any owner
        for record in sorted(records, key=lambda each: each.written_at):
            for owner, entries in record.outputs.items():
                paths = [path for path, _, _ in entries]
                self.written.update(paths if record.author == author and owner != FOUND else ())
                if record.author == author and owner in owners:
                    self._mine.setdefault(owner, []).extend(entries)
                elif record.author != author or owner != FOUND:
                    self._claims[record.author, owner] = paths

    def sorted_out(self, made: Entries, changed: Collection[str]) -> Entries:
        owned: Entries = {owner: [] for owner in (*made, FOUND)}
        for owner, entries in made.items():
            for entry in entries:
                owned[owner if entry[0] in changed or entry[0] in self.written else FOUND].append(entry)
        return owned

    def stale(self, made: Entries, prefixes: Collection[str]) -> Entries:
        """What the owners made before in these folders, and nothing makes now."""
        kept = {path for entries in made.values() for path, _, _ in entries}.union(*self._claims.values())

        def is_stale(path: str) -> bool:
            return path not in kept and any(is_inside_output(path.removeprefix(each)) for each in ("", *prefixes))

        return {owner: [each for each in entries if is_stale(each[0])] for owner, entries in self._mine.items()}


def remove(stale: Entries, folder: str, protected: Sequence[Path]) -> None:
    """A file that was edited since, or that is now an input, is no longer ours."""
    sums = [(path, sum_) for entries in stale.values() for path, sum_, _ in entries]
    spared = {os.path.realpath(each) for each in protected} if sums else set()
    for path, sum_ in sums:
        file = Path(folder, path)
        if holds(str(file), sum_) and os.path.realpath(file) not in spared:
            file.unlink(missing_ok=True)
            with suppress(OSError):  # at the first folder that is not empty
                for parent in Path(path).parents[:-1] if is_inside_output(path) else ():
                    Path(folder, parent).rmdir()
