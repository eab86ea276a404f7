// Part of schemac. Connects a generated `_ops` struct to PyTorch's dispatcher.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

namespace schemac {

// Returns the dispatcher's handle for an operator, which is looked up once. Throws if the operator is not registered,
// or has a kernel of another signature.
template <typename Op>
const c10::TypedOperatorHandle<typename Op::schema>& handle() {
  static const auto found =
      c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name).template typed<typename Op::schema>();
  return found;
}

} // namespace schemac
