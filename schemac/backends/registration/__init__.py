"""The `registration` backend: it tells PyTorch's dispatcher the schemas and their kernels."""

from collections.abc import Iterator

from schemac import ir
from schemac.backends.registration import aten, extension
from schemac.context import Context
from schemac.output import File


class Registration:
    name = "registration"

    def emit(self, library: ir.Library, context: Context) -> Iterator[File]:
        context.require_release()
        files = aten.files if "key_source" in context.profile.outputs else extension.files
        return files(library, context)


BACKEND = Registration()
