// Part of schemac. Calls a structured kernel that has one output and no precomputed values.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>

#include <type_traits>

// Releases with named tensors pass the names too.
#if __has_include(<ATen/core/Dimname.h>)
#define SCHEMAC_NAMES_PARAMETER , at::DimnameList names
#define SCHEMAC_NAMES , names
#else
#define SCHEMAC_NAMES_PARAMETER
#define SCHEMAC_NAMES
#endif

namespace schemac {

// Gives `meta` a new tensor for the output that it asks for.
template <typename Kernel>
struct WithNewOutput final : Kernel {
  void set_output_raw_strided(
      int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options SCHEMAC_NAMES_PARAMETER) override {
    if (!options.device().is_cpu()) {
      guard.reset_device(options.device());
    }
    output = strides.empty() ? at::empty(sizes, options) : at::empty_strided(sizes, strides, options);
    if constexpr (std::is_base_of_v<at::TensorIteratorBase, Kernel>) {
      Kernel::set_output_raw_strided(index, sizes, strides, options SCHEMAC_NAMES);  // the iterator takes note of `output`
    }
  }

  void set_output_strided(
      int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options SCHEMAC_NAMES_PARAMETER) override {
    set_output_raw_strided(index, sizes, strides, options SCHEMAC_NAMES);
  }

  const at::Tensor& maybe_get_output(int64_t) override {
    return output;
  }
  using Kernel::maybe_get_output;

  at::Tensor output;
  c10::OptionalDeviceGuard guard;
};

template <typename Kernel, typename... Args>
at::Tensor call_functional(const Args&... args) {
  WithNewOutput<Kernel> kernel;
  kernel.meta(args...);
  kernel.impl(args..., kernel.output);
  return std::move(kernel.output);
}

} // namespace schemac
