"""Which files of an output folder are a job's own, and removing those that it no longer makes."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from schemac.base.output import Transaction, first_link, is_inside_output
from schemac.driver.reruns.record import Entries, Record, holds

# The owner of a file that already had the right content, and that no run of this job has written.
FOUND = ""


class Ownership:
    def __init__(self, records: Iterable[Record], author: str, owners: Collection[str]) -> None:
        self._mine: Entries = {}
        self._found: list[tuple[str, int, int]] = []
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
                else:
                    self._found += entries

    def so_far(self, made: Entries, changed: Collection[str]) -> Entries:
        """The entries for a run that is under way, when a file may have its old content or its new one."""
        entries, paths = self.sorted_out(made, changed), {path for files in made.values() for path, _, _ in files}
        for owner, earlier in self._mine.items():
            entries.setdefault(owner, []).extend(old for old in earlier if old[0] in changed or old[0] not in paths)
        entries[FOUND] += [old for old in self._found if old[0] in changed]
        return entries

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


def remove(
    stale: Entries, prefixes: Mapping[Path, str], protected: Sequence[Path], transaction: Transaction
) -> list[Path]:
    """Removes stale files, and returns the subfolders that may now be empty, the deepest first.

    A file that was edited since, that is now an input, or that is reached through a link is no longer ours.
    """
    sums = [(path, sum_) for entries in stale.values() for path, sum_, _ in entries]
    spared = {os.path.realpath(path) for path in protected} if sums else set()
    emptied: set[Path] = set()
    for recorded, sum_ in sums:
        folder, path = next(
            (folder, recorded.removeprefix(prefix))
            for folder, prefix in prefixes.items()
            if recorded.startswith(prefix) and is_inside_output(recorded.removeprefix(prefix))
        )
        file = folder / path
        if holds(str(file), sum_) and os.path.realpath(file) not in spared and not first_link(folder, path):
            transaction.remove(folder, path)
            emptied.update(folder / parent for parent in Path(path).parents[:-1])
    return sorted(emptied, reverse=True)
