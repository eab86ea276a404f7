// Part of schemac. Connects a generated `_ops` struct to PyTorch's dispatcher.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <schemac/hidden.h>

#include <atomic>

namespace schemac {

// Whether a later build of this library has taken its place in the dispatcher.
SCHEMAC_HIDDEN inline std::atomic<bool> is_replaced{false};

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

// Returns the dispatcher's handle for an operator. Throws if it is not registered, or has a kernel of another signature.
template <typename Op>
SCHEMAC_HIDDEN c10::TypedOperatorHandle<typename Op::schema> handle() {
  thread_local std::optional<c10::TypedOperatorHandle<typename Op::schema>> found;
  thread_local uint64_t found_after = -1;
  if (const uint64_t removals = Removals::count; C10_UNLIKELY(found_after != removals)) {
    Removals::watch();
    found = c10::Dispatcher::singleton().findSchemaOrThrow(Op::name, Op::overload_name).template typed<typename Op::schema>();
    found_after = removals;
  }
  return *found;
}

} // namespace schemac
