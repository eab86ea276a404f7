// PyTorch's `meta` has checked the arguments and shaped `out` before an `impl` runs.
#include <ATen/Functions.h>

#include "NPUNativeFunctions.h"
#include "device.h"

namespace npu::native {

void structured_add::impl(const at::Tensor& self, const at::Tensor& other, const at::Scalar& alpha, const at::Tensor& out) {
  on_host(out).copy_(at::add(on_host(self), on_host(other), alpha));
}

void structured_cumsum::impl(const at::Tensor& self, int64_t dim, std::optional<at::ScalarType>, const at::Tensor& out) {
  on_host(out).copy_(at::cumsum(on_host(self), dim, out.scalar_type()));
}

at::Tensor square(const at::Tensor& self) {
  return on_host(self).square().to(self.device());
}

} // namespace npu::native
