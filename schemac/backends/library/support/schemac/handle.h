// Part of schemac. Connects a generated `_ops` struct to PyTorch's dispatcher.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/op_registration/infer_schema.h>
#include <schemac/hidden.h>
#include <torch/csrc/jit/frontend/function_schema_parser.h>

#include <atomic>

namespace schemac {

// Counts the operators that have left the dispatcher. A handle that was found before one left may point to freed memory.
struct SCHEMAC_HIDDEN Removals final : c10::OpRegistrationListener {
  static inline std::atomic<uint64_t> count{0};

  static void watch() {
    static const auto listening = c10::Dispatcher::singleton().addRegistrationListener(std::make_unique<Removals>());
  }

  void onOperatorRegistered(const c10::OperatorHandle&) override {}
  void onOperatorDeregistered(const c10::OperatorHandle&) override {
    ++count;
  }
};

// Throws unless the operator is registered with the types of `schema`. A boxed kernel could not tell.
C10_NOINLINE inline c10::OperatorHandle find_handle(const char* name, const char* overload, const char* schema) {
  const c10::OperatorHandle found = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
  TORCH_CHECK(
      !c10::findSchemaDifferences(torch::jit::parseSchema(schema), found.schema()),
      "this code was compiled for ", schema, ", but the operator is now ", found.schema());
  return found;
}

// Returns the dispatcher's handle for an operator. Throws if it is not registered, or has a kernel of another signature.
template <typename Op>
SCHEMAC_HIDDEN c10::TypedOperatorHandle<typename Op::schema> handle() {
  thread_local std::optional<c10::TypedOperatorHandle<typename Op::schema>> found;
  thread_local uint64_t found_after = -1;
  if (const uint64_t removals = Removals::count; C10_UNLIKELY(found_after != removals)) {
    Removals::watch();
    found = schemac::find_handle(Op::name, Op::overload_name, Op::schema_str).template typed<typename Op::schema>();
    found_after = removals;
  }
  return *found;
}

} // namespace schemac
