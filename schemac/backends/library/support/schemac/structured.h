// Part of schemac. Gives a structured kernel its outputs: new tensors, the `out` arguments, or the tensor that it
// changes in place.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorIterator.h>
#include <ATen/core/functional.h>
#include <ATen/native/Resize.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DeviceGuard.h>
#include <schemac/meta.h>
#include <schemac/tensors.h>

#include <array>

// Releases with named tensors pass the names too.
#if __has_include(<ATen/core/Dimname.h>)
#define SCHEMAC_NAMES_PARAMETER , at::DimnameList names
#define SCHEMAC_NAMES , names
#else
#define SCHEMAC_NAMES_PARAMETER
#define SCHEMAC_NAMES
#endif

namespace schemac {

enum class Form { Functional, InPlace, Out };

// The N outputs of one call. This class does not depend on the kernel, so all kernels share its code, which keeps a
// library quick to compile.
template <size_t N>
class Outputs {
 public:
  // `inputs` must outlive this object. It is needed only for a kernel that is not a TensorIterator.
  C10_NOINLINE Outputs(const char* op, Form form, std::array<at::Tensor, N> given, at::TensorList inputs)
      : op_(op), form_(form), outputs_(std::move(given)), inputs_(inputs) {}
  C10_NOINLINE ~Outputs() = default;

  // Returns the tensor that `impl` writes to, which is the output or a temporary in its place.
  C10_NOINLINE const at::Tensor& target(int64_t index) const {
    TORCH_CHECK(current(index).defined(), op_, ": `meta` did not set output ", index);
    return current(index);
  }

  // Gives up the finished output, after copying into it any temporary that `impl` wrote to.
  C10_NOINLINE at::Tensor take(int64_t index) {
    if (temporaries_[index].defined()) {
      outputs_[index].copy_(temporaries_[index]);
    }
    return std::move(outputs_[index]);
  }

 protected:
  const at::Tensor& current(int64_t index) const {
    return temporaries_.at(index).defined() ? temporaries_[index] : outputs_[index];
  }

  C10_NOINLINE void prepare_symbolic(int64_t index, c10::SymIntArrayRef sizes, at::TensorOptions options) {
    if (const auto concrete = c10::asIntArrayRefSlowOpt(sizes)) {
      prepare(index, *concrete, {}, options, /*needs_strides=*/true, /*is_iterator=*/false);
    } else {
      outputs_.at(index) = at::empty_symint(sizes, options);  // only the functional form is traced
    }
  }

  static at::Tensor allocate(at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options) {
    if (options.device().is_cpu()) {  // without a trip through the dispatcher
      return strides.empty() ? at::detail::empty_cpu(sizes, options) : at::detail::empty_strided_cpu(sizes, strides, options);
    }
    return strides.empty() ? at::empty(sizes, options) : at::empty_strided(sizes, strides, options);
  }

  // Allocates an output, or checks and resizes the given one. If that shares memory with an input or lacks the strides
  // that the kernel needs, the kernel gets a temporary. A TensorIterator checks for overlap itself.
  C10_NOINLINE void prepare(
      int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options, bool needs_strides, bool is_iterator) {
    if (!options.device().is_cpu() && !guard_.current_device()) {
      guard_.reset_device(options.device());
    }
    at::Tensor& output = outputs_.at(index);
    if (form_ == Form::Functional) {
      output = allocate(sizes, strides, options);
      return;
    }
    TORCH_CHECK(output.dtype() == options.dtype(), op_, " gives ", options.dtype(), ", but writes to a tensor of ", output.dtype());
    TORCH_CHECK(output.device() == options.device(), op_, " runs on ", options.device(), ", but writes to a tensor on ", output.device());
    // Without strides, the memory format says how the output is laid out. A TensorIterator relies on that.
    const at::MemoryFormat format = options.memory_format_opt().value_or(at::MemoryFormat::Contiguous);
    bool is_shared = !is_iterator && shares_an_input(output);
    if (form_ == Form::InPlace || is_shared) {
      TORCH_CHECK(output.sizes() == sizes, op_, " gives shape ", sizes, ", but writes in place to shape ", output.sizes());
    } else if (at::native::resize_output(output, sizes)) {
      if (strides.empty()) {
        output.unsafeGetTensorImpl()->empty_tensor_restride(format);
      } else {
        output.as_strided_(sizes, strides);
      }
      is_shared = !is_iterator && shares_an_input(output);  // an empty view may have grown into one
    }
    for (const at::Tensor& other : outputs_) {
      if (&other != &output) {
        at::assert_no_overlap(output, other);
      }
    }
    const bool has_strides = strides.empty() ? output.is_contiguous(format) : output.strides() == strides;
    if (is_shared || (needs_strides && !has_strides)) {
      temporaries_[index] = allocate(sizes, strides, options);
    }
  }

 private:
  bool shares_an_input(const at::Tensor& output) const {
    at::assert_no_internal_overlap(output);
    bool is_shared = false;
    for (const at::Tensor& input : inputs_) {
      at::assert_no_partial_overlap(output, input);
      is_shared |= output.is_alias_of(input) && at::get_overlap_status(output, input) != at::MemOverlapStatus::No;
    }
    return is_shared;
  }

  const char* op_;
  Form form_ = Form::Functional;
  std::array<at::Tensor, N> outputs_, temporaries_;
  at::TensorList inputs_;
  c10::OptionalDeviceGuard guard_;
};

// A structured kernel whose `set_output_*` methods set up the outputs for one variant.
template <typename Kernel, size_t N>
class Structured final : public Kernel, public Outputs<N> {
  static constexpr bool kIsIterator = std::is_base_of_v<at::TensorIteratorBase, Kernel>;

 public:
  explicit Structured(const char* op, Form form = Form::Functional, std::array<at::Tensor, N> given = {}, at::TensorList inputs = {})
      : Outputs<N>(op, form, std::move(given), inputs) {}

  const at::Tensor& maybe_get_output(int64_t index) override {
    return this->current(index);
  }
  using Kernel::maybe_get_output;

  void set_output_strided(
      int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options SCHEMAC_NAMES_PARAMETER) override {
    this->prepare(index, sizes, strides, options, /*needs_strides=*/true, kIsIterator);
    if constexpr (kIsIterator) {
      Kernel::set_output_raw_strided(index, sizes, strides, options SCHEMAC_NAMES);
    }
  }

  void set_output_raw_strided(
      int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options SCHEMAC_NAMES_PARAMETER) override {
    this->prepare(index, sizes, strides, options, /*needs_strides=*/!kIsIterator, kIsIterator);
    if constexpr (kIsIterator) {
      Kernel::set_output_raw_strided(index, sizes, strides, options SCHEMAC_NAMES);
    }
  }

  // Overrides the method of schemac::MetaBase. It is not marked `override`, since not every kernel has that base.
  void set_symbolic_output(int64_t index, c10::SymIntArrayRef sizes, at::TensorOptions options) {
    this->prepare_symbolic(index, sizes, options);
  }
};

// Calls `run`, and retries with concrete shapes if it throws on symbolic ones, as a `meta` that reads `sizes()` does.
// The trace is then specialized to those shapes.
template <typename Run, typename... Args>
auto with_any_shapes(const Run& run, const Args&... args) {
  bool was_symbolic = false;
  const auto fix_shape = [&](const at::Tensor& tensor) {
    if (!tensor.defined() || !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) {
      return tensor;
    }
    was_symbolic = true;
    return at::empty_strided(
        C10_AS_INTARRAYREF_SLOW_ALLOC(tensor.sym_sizes()), C10_AS_INTARRAYREF_SLOW_ALLOC(tensor.sym_strides()), tensor.options());
  };
  const auto fix = [&]<typename T>(const T& value) {
    if constexpr (std::is_same_v<T, at::Tensor>) {
      return fix_shape(value);
    } else if constexpr (std::is_same_v<T, std::optional<at::Tensor>>) {
      return value ? T(fix_shape(*value)) : value;
    } else if constexpr (std::is_same_v<T, at::ITensorListRef>) {
      return c10::fmap(tensors_in(value), fix_shape);
    } else {
      return value;
    }
  };
  try {
    return run(args...);
  } catch (const c10::Error&) {
    const auto fixed = std::tuple(fix(args)...);
    if (!was_symbolic) {
      throw;
    }
    return std::apply(run, fixed);
  }
}

} // namespace schemac
