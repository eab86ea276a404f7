"""Brings output folders up to date, and does nothing when they are. It imports none of the compiler."""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from schemac import inputs
from schemac.collector import collector_paused
from schemac.diagnostics import Diagnostic
from schemac.output import Stamp, encoded, refuse_inputs, reporting_failures, write_folders
from schemac.reruns import code
from schemac.reruns.depfile import write_depfile
from schemac.reruns.ownership import Ownership, remove
from schemac.reruns.record import Entries, Record, checksum, digest, read_record, records_in, write_record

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
        facts = [self.code.identity, job.settings, str(job.source), list(job.owners), job.depfile]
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
        made, protected = _entries(product.outputs, prefixes), [*inputs.files_read(self.answers), *product.protected]
        self._check_depfile(by_folder, protected)
        ownership = Ownership(records_in(os.path.dirname(self._path)), self._author, self._job.owners)
        stale, changed = ownership.stale(made, prefixes.values()), set[str]()

        def record_intent(changes: Mapping[Path, Collection[str]]) -> None:
            """If the run is cut short, the next one still knows every file that may be ours."""
            changed.update([prefixes[folder] + path for folder, paths in changes.items() for path in paths])
            owned = ownership.sorted_out(made, changed)
            outputs = {owner: owned.get(owner, []) + stale.get(owner, []) for owner in owned | stale}
            write_record(self._path, Record(self._author, outputs))

        stamps = write_folders(by_folder, protected, record_intent)
        remove(stale, self._folder, protected)
        by_path = {prefixes[folder] + path: stamp for folder in stamps for path, stamp in stamps[folder].items()}
        return self._finish(ownership.sorted_out(made, changed), by_path, product.diagnostics)

    def _check_depfile(self, by_folder: Mapping[Path, Collection[str]], protected: Sequence[Path]) -> None:
        if path := self._job.depfile:
            alike = [folder / each for folder, paths in by_folder.items() for each in paths if each.endswith(path.name)]
            refuse_inputs([path.name], path.parent, [*protected, *alike])

    def _finish(self, made: Entries, stamps: Mapping[str, Stamp], diagnostics: tuple[Diagnostic, ...]) -> Record:
        outputs = {owner: [(path, sum_, stamps[path]) for path, sum_, _ in each] for owner, each in made.items()}
        answers = [(question, digest(answer)) for question, answer in self.answers.items()]
        modules, is_settled = self.code.modules()
        record = Record(self._author, outputs, self._key if is_settled else None, answers, modules, diagnostics)
        write_record(self._path, record)
        return record

    def _relative(self, path: Path) -> str:
        """So that a project can be moved with its output."""
        return Path(os.path.relpath(os.path.realpath(path), self._folder)).as_posix()


def _entries(outputs: Sequence[Output], prefixes: Mapping[Path, str]) -> Entries:
    made: Entries = {}
    for owner, folder, files in outputs:
        entries = made.setdefault(owner, [])
        entries += [(prefixes[folder] + path, checksum(encoded(text)), 0) for path, text in files.items()]
    return made
