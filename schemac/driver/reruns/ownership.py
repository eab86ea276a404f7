"""Works out which files of an output folder are a job's own, and removes those that it no longer makes."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from schemac.base.output import Transaction, first_link, is_inside_output
from schemac.driver.reruns.record import Entries, Record, has_checksum

# The owner of a file that already had the right content, and that no run of this job has written.
FOUND = ""


class Ownership:
    """What a folder's records say of its files, from the point of view of one job.

    In the methods, `made` holds the entries of all files that the run makes, and `changed` the paths of those that it
    must write.
    """

    def __init__(self, records: Iterable[Record], author: str, owners: Collection[str]) -> None:
        self._mine: Entries = {}  # the earlier entries of the job's author and owners
        self._found: list[tuple[str, int, int]] = []  # those that its author has under FOUND
        self._claims: dict[tuple[str, str], list[str]] = {}  # the newest paths of every other author and owner
        self.written: set[str] = set()  # the paths that the job's author has written, for any owner
        for record in sorted(records, key=lambda record: record.written_at):
            for owner, entries in record.outputs.items():
                paths = [path for path, _, _ in entries]
                self.written.update(paths if record.author == author and owner != FOUND else ())
                if record.author == author and owner in owners:
                    self._mine.setdefault(owner, []).extend(entries)
                elif record.author != author or owner != FOUND:
                    self._claims[record.author, owner] = paths
                else:
                    self._found += entries

    def entries_while_writing(self, made: Entries, changed: Collection[str]) -> Entries:
        """Returns the entries to record before writing starts, in case the run is killed.

        They list both the old and the new content of each changed file, and the stale files that are still to be
        removed.
        """
        entries = self.final_entries(made, changed)
        paths = {path for files in made.values() for path, _, _ in files}
        for owner, earlier in self._mine.items():
            entries.setdefault(owner, []).extend(old for old in earlier if old[0] in changed or old[0] not in paths)
        entries[FOUND] += [old for old in self._found if old[0] in changed]
        return entries

    def final_entries(self, made: Entries, changed: Collection[str]) -> Entries:
        """Returns the entries to record after the run. A file that this author has never written goes under FOUND."""
        owned: Entries = {owner: [] for owner in (*made, FOUND)}
        for owner, entries in made.items():
            for entry in entries:
                owned[owner if entry[0] in changed or entry[0] in self.written else FOUND].append(entry)
        return owned

    def stale(self, made: Entries, prefixes: Collection[str]) -> Entries:
        """Returns the entries of the files that the job's owners made earlier, and that nothing makes now.

        Only files inside the job's folder, or inside one of the output folders that `prefixes` lead to, count.
        """
        kept = {path for entries in made.values() for path, _, _ in entries}.union(*self._claims.values())

        def is_stale(path: str) -> bool:
            return path not in kept and any(is_inside_output(path.removeprefix(prefix)) for prefix in ("", *prefixes))

        return {owner: [entry for entry in entries if is_stale(entry[0])] for owner, entries in self._mine.items()}


def remove(
    stale: Entries, prefixes: Mapping[Path, str], protected: Sequence[Path], transaction: Transaction
) -> list[Path]:
    """Removes stale files, and returns the subfolders that may now be empty, the deepest first.

    A file is kept if it has been edited, is now an input, or is reached through a link.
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
        if has_checksum(str(file), sum_) and os.path.realpath(file) not in spared and not first_link(folder, path):
            transaction.remove(folder, path)
            emptied.update(folder / parent for parent in Path(path).parents[:-1])
    return sorted(emptied, reverse=True)
