#include <executorch/runtime/kernel/kernel_includes.h>

#include "NativeFunctions.h"

namespace demo::native {

using executorch::aten::Scalar;
using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using executorch::runtime::KernelRuntimeContext;

template <typename T>
Tensor& scale_shift(const Tensor& x, double scale, double shift, Tensor& out) {
  for (ssize_t index = 0; index < x.numel(); ++index) {
    out.mutable_data_ptr<T>()[index] = x.const_data_ptr<T>()[index] * scale + shift;
  }
  return out;
}

double as_double(const Scalar& value) {
  return value.isFloatingPoint() ? value.to<double>() : value.to<int64_t>();
}

// The runtime picks between these two by their keys, so neither looks at a dtype.
Tensor& scale_shift_float(KernelRuntimeContext&, const Tensor& x, double scale, const Scalar& shift, Tensor& out) {
  return scale_shift<float>(x, scale, as_double(shift), out);
}

Tensor& scale_shift_double(KernelRuntimeContext&, const Tensor& x, double scale, const Scalar& shift, Tensor& out) {
  return scale_shift<double>(x, scale, as_double(shift), out);
}

Tensor& neg_out(KernelRuntimeContext& context, const Tensor& self, Tensor& out) {
  ET_KERNEL_CHECK(context, self.scalar_type() == ScalarType::Float, InvalidArgument, out);
  return scale_shift<float>(self, -1, 0, out);
}

} // namespace demo::native
