"""Brings output folders up to date, and does nothing when they already are.

The package imports none of the compiler, so a run that has nothing to do is quick. It uses these words:

- A *job* is what a caller asks for: a source file, an output folder, and all settings that decide the result. A *run*
  is one execution of a job.
- An *owner* is a part of a job that makes files, usually a backend. A run removes the files that its owners made
  earlier and no longer make. It leaves those of other owners alone, so `-b cpp` and `-b pyi` can share a folder.
- An *output* is a set of files that one owner makes for one folder.
- A *product* is all that the compiler gives for a job: the outputs, the warnings, and a value for the caller.
- An *author* identifies whose files they are. It is a digest of the source's path and of the library name that was
  given for it, so several sources can share a folder without replacing or removing one another's files.
- A *record* is a file in the output folder's `.schemac/` that lists what a run read and wrote. There is one for each
  author and set of owners. If nothing that it lists has changed, the next run of the job does not compile.

The *stand-ins* are the commands that replace another generator, as `schemac aten` replaces torchgen. That generator is
the stand-in's *peer*.
"""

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
    """Runs a job, and returns its warnings and a function that gives the product's value.

    `produce` runs the compiler, and is not called if the job's record is current. In that case the returned function
    calls it, on the inputs as they are then.
    """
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
    """One run of a job. It finds the job's record, writes the outputs, and writes the new record."""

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
        """Returns the job's record if the settings, code, inputs and outputs are as recorded, and otherwise None."""
        record = read_run(f"{self._folder}/{self._record_name}") if self._key else None
        with inputs.remembering(self.answers):
            return record if record and record.key == self._key and record.is_current(self._folder) else None

    def repeat(self, record: Record) -> tuple[Diagnostic, ...]:
        """Tidies up and writes the depfile when the outputs are current, and returns the recorded warnings."""
        for folder in record.folders:
            clear_abandoned(Path(self._folder, folder))
        if self._job.depfile:
            check_depfile(self._job.depfile, ())
            with Transaction() as transaction:
                self._write_depfile(record, transaction)
        return record.diagnostics

    def write(self, product: Product[T]) -> tuple[Diagnostic, ...]:
        """Writes a product and its record, and returns the warnings. If it fails, the folders stay as they were."""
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
                intent = record._replace(outputs=ownership.entries_while_writing(made, changed))
                transaction.write({job.folder: {self._record_name: run_text(intent), **copies}})
            stamps = _write_changes(plan, transaction)
            emptied = remove(ownership.stale(made, plan.prefixes.values()), plan.prefixes, protected, transaction)
            record = self._completed(record, ownership.final_entries(made, changed), stamps, product.diagnostics)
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
        compare({self._record_name: ""}, self._job.folder)  # raises if a link or a folder is in the record's way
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
        """Returns the record of a finished run: `record` with the outputs' stamps, the inputs and the warnings."""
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
        """Returns a path relative to the job's folder, so that a project can be moved along with its output."""
        return Path(os.path.relpath(os.path.realpath(path), self._folder)).as_posix()


def _entries(outputs: Sequence[Output], prefixes: Mapping[Path, str]) -> Entries:
    """Returns the record's entries for the outputs. Their stamps are 0, as the files are not written yet."""
    made: Entries = {}
    for owner, folder, files, _ in outputs:
        entries = made.setdefault(owner, [])
        entries += [(prefixes[folder] + path, checksum(encoded(text)), 0) for path, text in files.items()]
    return made


def _write_changes(plan: Plan, transaction: Transaction) -> dict[str, Stamp]:
    """Writes the files that differ, and returns the stamps of all output files by their paths in the record."""
    written = transaction.write({folder: comparison.changed for folder, comparison in plan.comparisons.items()})
    return {
        plan.prefixes[folder] + path: stamp
        for folder, comparison in plan.comparisons.items()
        for path, stamp in (comparison.unchanged | written[folder]).items()
    }
