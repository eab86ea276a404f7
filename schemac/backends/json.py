"""The `json` backend: the lowered IR, for generators in other languages."""

from collections.abc import Iterator

from schemac import ir
from schemac.base.output import File
from schemac.context import Context
from schemac.serialization import to_json


class Json:
    """Writes the whole library as one JSON file."""

    name = "json"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        yield File(f"{library.name}.json", to_json(library))


BACKEND = Json()
