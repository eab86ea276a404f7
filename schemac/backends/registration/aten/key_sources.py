"""Register<Key>_N.cpp: for one dispatch key, the wrappers of its kernels, their registration and their C++ API."""

from collections.abc import Iterator, Sequence

from schemac.backends.registration.aten import plain, structured
from schemac.backends.registration.aten.lowered import LoweredOperator
from schemac.context import Context
from schemac.ir.operator import EXPLICIT_NON_FUNCTIONAL
from schemac.lowering.includes import include_lines, key_headers, operator_headers
from schemac.lowering.keys import api_keys
from schemac.lowering.registrations import Registrations
from schemac.lowering.shards import shard_of
from schemac.output import File
from schemac.templates import support_code


def key_files(operators: Sequence[LoweredOperator], context: Context) -> Iterator[File]:
    counts = context.profile.key_shards
    shards: dict[str, list[list[LoweredOperator]]] = {
        key: [[] for _ in range(counts.get(key, 1))] for key in sorted(context.built_keys)
    }
    for operator in operators:
        for key in operator.keys & context.built_keys:
            shards[key][shard_of(operator.root, len(shards[key]))].append(operator)
    for key, members in shards.items():
        for index, shard in enumerate(members):
            yield KeySource(key, shard, context).render(f"_{index}")


class KeySource:
    """With `header`, which declares the kernels, it is for a device outside PyTorch's tree."""

    def __init__(self, key: str, operators: Sequence[LoweredOperator], context: Context, header: str = "") -> None:
        self._key, self._operators, self._context, self._header = key, operators, context, header
        self._copying = [each for each in operators if header and plain.copies_functional(each.ir, key)]
        self._device_name = context.profile.device_name(key)
        self._device = context.profile.devices[self._device_name]
        self._runners: dict[str, str] = {}  # by the name of a structured group
        self._wrappers = [self._wrapper(each) for each in operators if each not in self._copying]
        self._wrappers += map(plain.copying_wrapper, self._copying)

    def render(self, shard_id: str) -> File:
        context, key = self._context, self._key
        body = context.render(
            "key_definitions",
            opening=f"namespace {context.cpp_namespace} {{",
            closing=f"}} // namespace {context.cpp_namespace}",
            wrappers="\n\n".join([*self._runners.values(), *self._wrappers]),
            registrations=self._registrations(),
            key_namespace=key.lower(),
            functions="\n".join([each.key_functions for each in self._operators if not self._header]),
        )
        return context.render(
            "outside_source" if self._header else "key_source",
            key=key,
            shard_id=shard_id,
            device_includes=include_lines(self._device.headers, context),
            includes=include_lines(self._headers(), context) + f'\n#include "{self._header}"' * bool(self._header),
            support="\n\n".join(self._support()),
            body=body.text,
        )

    def _wrapper(self, operator: LoweredOperator) -> str:
        group, key = operator.group, self._key
        if group is None or not structured.serves(group, operator.ir, key):
            return plain.wrapper(operator, key, self._device_name, self._context)
        name = group.functional.name.text
        if name not in self._runners:
            self._runners[name] = structured.runner(group, key, operator.conventions, self._context)
        return structured.wrapper(operator, group, self._device)

    def _registrations(self) -> str:
        registrations = Registrations(self._context.profile.runtime_keys.get(self._key, self._key))
        for operator in self._operators if self._context.options.register else ():
            if operator.ir in self._context.selection:
                registrations.add(operator.ir, f"&{operator.wrapper}")
        return registrations.code()

    def _support(self) -> Iterator[str]:
        if self._device.is_guarded:
            yield support_code("same_device")
        if self._copying:
            yield support_code("copy_result")
        if self._runners:
            yield structured.device_support(self._key, self._device)
            yield support_code("structured")

    def _headers(self) -> Iterator[str]:
        context, key = self._context, self._key
        if self._runners and self._device.empty_header:
            yield self._device.empty_header
        if any(each.key == key for each in context.aot_hooks):
            yield from ("ATen/Context.h", context.path_of("aot_header"))
        if self._header:
            yield context.path_of("functions")
            return
        calls_operators = self._runners and (key == EXPLICIT_NON_FUNCTIONAL or not self._device.empty_header)
        has_api = key in api_keys(context)
        if not context.per_operator_headers:
            yield context.path_of("natives")
            yield from [context.path_of("functions")] if calls_operators else []
            yield from [context.path_of("key_entry", key=key)] * has_api
            return
        roots = {each.root for each in self._operators}
        yield from operator_headers("native", roots, context)
        if calls_operators:
            yield from operator_headers("function", [name.rpartition(":")[2] for name in self._device.empty], context)
            yield from operator_headers("operator", roots, context)
        if has_api:
            yield from key_headers(key, roots, context)
