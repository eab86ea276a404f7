// Part of schemac. The base class of a library's `meta` functions.
#pragma once

#include <ATen/TensorMeta.h>
#include <c10/core/SymIntArrayRef.h>

namespace schemac {

struct MetaBase : at::impl::MetaBase {
  // Declares a contiguous output. Given `sym_sizes()`, it keeps shapes dynamic under torch.compile and torch.export.
  void set_output(int64_t index, c10::SymIntArrayRef sizes, at::TensorOptions options) {
    set_symbolic_output(index, sizes, options);
  }

  virtual void set_symbolic_output(int64_t index, c10::SymIntArrayRef sizes, at::TensorOptions options) {
    set_output_contiguous(index, C10_AS_INTARRAYREF_SLOW(sizes), options);
  }
};

} // namespace schemac
