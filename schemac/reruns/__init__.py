"""Brings output folders up to date, and does nothing when they are. It imports none of the compiler."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from schemac import inputs
from schemac.collector import collector_paused
from schemac.diagnostics import Diagnostic
from schemac.output import Stamp, is_inside_output, reporting_failures, write_folders
from schemac.reruns import code
from schemac.reruns.depfile import write_depfile
from schemac.reruns.record import Entries, Record, checksum, digest, holds, read_record, records_in, write_record

T = TypeVar("T")


class Job(NamedTuple):
    source: Path
    library: str | None  # with the source, it tells this job's files from those of others
    folder: Path  # holds the record
    owners: Sequence[str]  # the backends or other parts that run; each gives up the files that it no longer makes
    settings: object  # all else that decides the output, as data for JSON
    plugins: Sequence[object] = ()
    depfile: Path | None = None


class Output(NamedTuple):
    owner: str  # a file of any but the job's owners is never removed
    folder: Path
    files: Mapping[str, str]


class Product(NamedTuple, Generic[T]):
    value: T
    outputs: Sequence[Output]
    diagnostics: tuple[Diagnostic, ...]
    protected: Sequence[Path]  # the user's files, beyond those that were read


@collector_paused()
def update(job: Job, produce: Callable[[], Product[T]]) -> tuple[tuple[Diagnostic, ...], Callable[[], T]]:
    """The warnings, and a way to the value. If none was produced, it will be, from the inputs as they are now."""
    started, run = time.time_ns(), _Run(job)

    def produced() -> Product[T]:
        with inputs.remembering(run.answers):
            return produce()

    record = run.current_record()
    product = None if record else produced()
    with reporting_failures(job.folder):
        record = run.write(product) if product else record
        assert record is not None
        if job.depfile:
            write_depfile(job.depfile, inputs.files_read(run.answers), [*run.code.files, *record.modules], started)
    return record.diagnostics, lambda: (product or produced()).value


class _Run:
    def __init__(self, job: Job) -> None:
        self.answers: inputs.Answers = {}
        self.code = code.Code(job.plugins)
        self._job, self._folder = job, os.path.realpath(job.folder)
        self._author = digest([self._relative(job.source), job.library])
        self._path = f"{self._folder}/.schemac/{self._author}-{digest(sorted(job.owners))}.run"
        facts = [self.code.identity, job.settings, str(job.source), list(job.owners)]
        self._key = digest(facts) if self.code.identity else None

    def current_record(self) -> Record | None:
        record = read_record(self._path) if self._key else None
        with inputs.remembering(self.answers):
            return record if record and record.key == self._key and record.is_current(self._folder) else None

    def write(self, product: Product[T]) -> Record:
        by_folder: dict[Path, dict[str, str]] = {}
        for _, folder, files in product.outputs:
            by_folder.setdefault(folder, {}).update(files)
        prefixes = {folder: f"{self._relative(folder)}/".removeprefix("./") for folder in by_folder}
        made: Entries = {}
        for owner, folder, files in product.outputs:
            made.setdefault(owner, []).extend(
                [(prefixes[folder] + path, checksum(files[path].encode(errors="surrogateescape")), 0) for path in files]
            )
        protected = [*inputs.files_read(self.answers), *product.protected]
        stale = self._stale(made, prefixes.values())
        # If the run is cut short, the next one still knows every file that may be ours.
        intent = Record(self._author, {owner: made.get(owner, []) + stale.get(owner, []) for owner in made | stale})
        stamps = write_folders(by_folder, protected, lambda: write_record(self._path, intent))
        self._remove(stale, protected)
        by_path = {prefixes[folder] + path: stamp for folder in stamps for path, stamp in stamps[folder].items()}
        return self._finish(made, by_path, product.diagnostics)

    def _finish(self, made: Entries, stamps: Mapping[str, Stamp], diagnostics: tuple[Diagnostic, ...]) -> Record:
        outputs = {owner: [(path, sum_, stamps[path]) for path, sum_, _ in each] for owner, each in made.items()}
        answers = [(question, digest(answer)) for question, answer in self.answers.items()]
        modules, is_settled = self.code.modules()
        record = Record(self._author, outputs, self._key if is_settled else None, answers, modules, diagnostics)
        write_record(self._path, record)
        return record

    def _stale(self, made: Entries, prefixes: Iterable[str]) -> Entries:
        """What this job's owners made before in these folders, and nothing makes now."""
        kept = {path for entries in made.values() for path, _, _ in entries}
        mine: Entries = {}
        for record in records_in(os.path.dirname(self._path)):
            for owner, entries in record.outputs.items():
                if record.author == self._author and owner in self._job.owners:
                    mine.setdefault(owner, []).extend([each for each in entries if each[0] not in kept])
                else:
                    kept.update([path for path, _, _ in entries])
        folders = {"", *prefixes}

        def is_stale(path: str) -> bool:
            return path not in kept and any(is_inside_output(path.removeprefix(each)) for each in folders)

        return {owner: [each for each in entries if is_stale(each[0])] for owner, entries in mine.items()}

    def _remove(self, stale: Entries, protected: Sequence[Path]) -> None:
        """A file that was edited since, or that is now an input, is no longer ours."""
        paths = [(Path(self._folder, path), sum_) for entries in stale.values() for path, sum_, _ in entries]
        spared = {os.path.realpath(each) for each in protected} if paths else set()
        for path, sum_ in paths:
            if holds(str(path), sum_) and os.path.realpath(path) not in spared:
                path.unlink(missing_ok=True)
                self._remove_if_empty(path.parent)

    def _remove_if_empty(self, folder: Path) -> None:
        is_inner = is_inside_output(folder.relative_to(self._folder).as_posix()) and not folder.is_symlink()
        if is_inner and not any(folder.iterdir()):
            folder.rmdir()
            self._remove_if_empty(folder.parent)

    def _relative(self, path: Path) -> str:
        """So that a project can be moved with its output."""
        return Path(os.path.relpath(os.path.realpath(path), self._folder)).as_posix()
