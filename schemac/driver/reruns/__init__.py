"""Brings output folders up to date, and does nothing when they are. It imports none of the compiler."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from schemac.base import inputs
from schemac.base.collector import collector_paused
from schemac.base.diagnostics import Diagnostic
from schemac.base.digests import Stamp, checksum, digest
from schemac.base.output import Transaction, compare, encoded, refuse_inputs, reporting_failures
from schemac.base.output.staging import clear_abandoned
from schemac.driver.reruns import code
from schemac.driver.reruns.depfile import check_depfile, watched_inputs, write_depfile
from schemac.driver.reruns.job import Job, Output, Product
from schemac.driver.reruns.overwriting import Judge, Plan, adopting_predecessors
from schemac.driver.reruns.ownership import Ownership, remove
from schemac.driver.reruns.record import Entries, Record, read_run, records_in, run_text

__all__ = ["Job", "Output", "Product", "update"]
T = TypeVar("T")


@collector_paused()
def update(job: Job, produce: Callable[[], Product[T]]) -> tuple[tuple[Diagnostic, ...], Callable[[], T]]:
    """The warnings, and a way to the value. If none was produced, it will be, from the inputs as they are now."""
    run = _Run(job)

    def produced() -> Product[T]:
        with inputs.remembering(run.answers):
            return produce()

    record = run.current_record()
    product = None if record else produced()
    with reporting_failures(job.folder):
        if product:
            diagnostics = run.write(product)
        else:
            assert record is not None
            diagnostics = run.repeat(record)
    return diagnostics, lambda: (product or produced()).value


class _Run:
    def __init__(self, job: Job) -> None:
        self._started = time.time_ns()
        self.answers: inputs.Answers = {}
        self.code = code.Code(job.plugins)
        self._job, self._folder = job, os.path.realpath(job.folder)
        self._author = digest([self._relative(job.source), job.library])
        self._record_name = f".schemac/{self._author}-{digest(sorted(job.owners))}.run"
        facts = [self.code.identity, job.settings, str(job.source), list(job.owners), job.depfile]
        self._key = digest(facts) if self.code.identity else None

    def current_record(self) -> Record | None:
        record = read_run(f"{self._folder}/{self._record_name}") if self._key else None
        with inputs.remembering(self.answers):
            return record if record and record.key == self._key and record.is_current(self._folder) else None

    def repeat(self, record: Record) -> tuple[Diagnostic, ...]:
        """Does what is left to do when the outputs are current, and returns the warnings of the recorded run."""
        for folder in record.folders:
            clear_abandoned(Path(self._folder, folder))
        if self._job.depfile:
            check_depfile(self._job.depfile, ())
            with Transaction() as transaction:
                self._write_depfile(record, transaction)
        return record.diagnostics

    def write(self, product: Product[T]) -> tuple[Diagnostic, ...]:
        """Brings the folders up to date or leaves them as they were, and returns the warnings."""
        job, protected = self._job, [*inputs.files_read(self.answers), *product.protected]
        plan = self._plan(product.outputs, protected)
        records = list(adopting_predecessors(records_in(f"{self._folder}/.schemac"), self._author, job.folder, plan))
        has_record_file = (job.folder / self._record_name).exists()
        copies, warnings = Judge(job, self._author, plan, records, has_record_file).copies_and_warnings()
        ownership, made = Ownership(records, self._author, job.owners), _entries(plan.outputs, plan.prefixes)
        # The source is named as it was given, so a link that is pointed at another file is still one source.
        source = os.path.relpath(os.path.abspath(job.source), self._folder)
        record = Record(self._author, {}, source=source, folders=list(plan.prefixes.values()))
        changed = {
            plan.prefixes[folder] + path for folder in plan.prefixes for path in plan.comparisons[folder].changed
        }
        with Transaction() as transaction:
            if changed:  # If the run is killed, the next one still knows every file that may be ours.
                intent = record._replace(outputs=ownership.so_far(made, changed))
                transaction.write({job.folder: {self._record_name: run_text(intent), **copies}})
            stamps = _write_changes(plan, transaction)
            emptied = remove(ownership.stale(made, plan.prefixes.values()), plan.prefixes, protected, transaction)
            record = self._completed(record, ownership.sorted_out(made, changed), stamps, product.diagnostics)
            transaction.write({job.folder: {self._record_name: run_text(record)}})
            self._write_depfile(record, transaction)
        for folder in emptied:
            with suppress(OSError):
                folder.rmdir()
        return (*product.diagnostics, *warnings)

    def _plan(self, outputs: Sequence[Output], protected: Sequence[Path]) -> Plan:
        """Compares each folder with its new files. Raises CompileError if one would replace an input or a link."""
        by_folder: dict[Path, dict[str, str]] = {self._job.folder: {}}
        for output in outputs:
            by_folder.setdefault(output.folder, {}).update(output.files)
        compare({self._record_name: ""}, self._job.folder)  # for what may be in the record's way
        comparisons = {folder: compare(files, folder) for folder, files in by_folder.items()}
        updated = {output.folder / path for output in outputs if output.updates_inputs for path in output.files}
        for folder, comparison in comparisons.items():
            refuse_inputs(comparison.changed, folder, [path for path in protected if path not in updated])
        if depfile := self._job.depfile:
            name = os.path.basename(os.path.realpath(depfile))
            alike = [folder / path for folder, paths in by_folder.items() for path in paths if path.endswith(name)]
            check_depfile(depfile, [*protected, *alike])
        prefixes = {folder: f"{self._relative(folder)}/".removeprefix("./") for folder in by_folder}
        return Plan(outputs, comparisons, prefixes)

    def _completed(
        self, record: Record, made: Entries, stamps: Mapping[str, Stamp], diagnostics: tuple[Diagnostic, ...]
    ) -> Record:
        outputs = {owner: [(path, sum_, stamps[path]) for path, sum_, _ in files] for owner, files in made.items()}
        answers = [(question, digest(answer)) for question, answer in self.answers.items()]
        modules, is_settled = self.code.modules()
        key = self._key if is_settled else None
        return record._replace(outputs=outputs, key=key, answers=answers, modules=modules, diagnostics=diagnostics)

    def _write_depfile(self, record: Record, transaction: Transaction) -> None:
        if self._job.depfile:
            read: list[str | Path] = [*watched_inputs(self.answers), *self.code.files, *record.modules]
            write_depfile(self._job.depfile, read, self._started, transaction)

    def _relative(self, path: Path) -> str:
        """So that a project can be moved with its output."""
        return Path(os.path.relpath(os.path.realpath(path), self._folder)).as_posix()


def _entries(outputs: Sequence[Output], prefixes: Mapping[Path, str]) -> Entries:
    made: Entries = {}
    for owner, folder, files, _ in outputs:
        entries = made.setdefault(owner, [])
        entries += [(prefixes[folder] + path, checksum(encoded(text)), 0) for path, text in files.items()]
    return made


def _write_changes(plan: Plan, transaction: Transaction) -> dict[str, Stamp]:
    """Returns the stamps of all outputs, by their paths in the record."""
    written = transaction.write({folder: comparison.changed for folder, comparison in plan.comparisons.items()})
    return {
        plan.prefixes[folder] + path: stamp
        for folder, comparison in plan.comparisons.items()
        for path, stamp in (comparison.unchanged | written[folder]).items()
    }
