// The kernels of ops.yaml, and what their wrappers must do. XPU is a device with two indices, on host memory.
#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/xpu/EmptyTensor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/FakeGuardImpl.h>

#include <iostream>

#include "declared.h"

using FakeXpu = c10::impl::FakeGuardImpl<c10::kXPU>;
C10_REGISTER_GUARD_IMPL(XPU, FakeXpu);

at::Tensor on_xpu(int index, at::IntArrayRef sizes = {2}) {
  auto tensor = at::detail::empty_generic(sizes, c10::GetCPUAllocator(), c10::DispatchKeySet(c10::DispatchKey::XPU), at::kFloat, {});
  struct Access : c10::TensorImpl { using TensorImpl::device_opt_; };
  tensor.unsafeGetTensorImpl()->*(&Access::device_opt_) = at::Device(at::kXPU, index);
  return tensor;
}

at::Tensor number(int64_t value) {
  return at::scalar_tensor(value, at::kLong);
}

int current_in_impl = -1;

namespace at {
TensorBase detail::empty_xpu(IntArrayRef sizes, const TensorOptions& options) { return on_xpu(options.device().index(), sizes); }
TensorBase detail::empty_strided_xpu(IntArrayRef sizes, IntArrayRef, const TensorOptions& options) { return empty_xpu(sizes, options); }

meta::structured_twice::meta_return_ty meta::structured_twice::meta(const Tensor& self, int64_t dim) {
  set_output_contiguous(0, self.sizes(), self.options());
  return precompute_out<>().set_dim(maybe_wrap_dim(dim, self.dim()));
}

namespace native {
void structured_twice_cpu::impl(const Tensor& self, int64_t dim, const Tensor& out) {
  TORCH_CHECK(out.is_contiguous() && dim >= 0);
  out.copy_(self * 2);
}
void structured_twice_xpu::impl(const Tensor&, int64_t, const Tensor&) { current_in_impl = FakeXpu::getDeviceIndex(); }
Tensor guarded(const Tensor&, TensorList, const std::optional<Tensor>&) { return number(FakeXpu::getDeviceIndex()); }
Tensor unchecked(const Tensor&, const Tensor&) { return number(FakeXpu::getDeviceIndex()); }
Tensor made_cpu(std::optional<ScalarType>, std::optional<Layout>, std::optional<Device>, std::optional<bool>) { return number(-1); }
Tensor made_xpu(std::optional<ScalarType>, std::optional<Layout>, std::optional<Device>, std::optional<bool>) { return number(FakeXpu::getDeviceIndex()); }
Tensor which_cpu(const Tensor&) { return number(0); }
Tensor which_xpu(const Tensor&) { return number(1); }
Tensor which_any(const Tensor&) { return number(2); }
} // namespace native
} // namespace at

at::Tensor vendor::native::elsewhere(const at::Tensor&) {
  return number(42);
}

#define IS(tensor, value) TORCH_CHECK((tensor).item<int64_t>() == (value))

template <typename Call>
void refused(const Call& call, const char* cause) {
  try {
    call();
  } catch (const c10::Error& error) {
    TORCH_CHECK(std::string(error.what()).find(cause) != std::string::npos, error.what());
    return;
  }
  TORCH_CHECK(false, "not refused: ", cause);
}

int main() {
  // A kernel that asks for its strides gets them, in place too.
  const auto x = at::arange(6.0).view({2, 3}).t();
  auto out = at::zeros({2, 3}).t(), self = x.clone();
  TORCH_CHECK(at::twice(x, -1).equal(x * 2) && at::twice_out(out, x, -1).equal(x * 2) && at::twice_(self, 0).equal(x * 2));
  TORCH_CHECK(!out.is_contiguous() && !self.is_contiguous());

  TORCH_CHECK(at::twice(on_xpu(1), 0).get_device() == 1 && current_in_impl == 1 && FakeXpu::getDeviceIndex() == 0);
  IS(at::guarded(on_xpu(1), {on_xpu(1)}, on_xpu(0)), 1);
  IS(at::unchecked(on_xpu(1), on_xpu(0)), 0);
  refused([] { at::guarded(on_xpu(1), {on_xpu(1), on_xpu(0)}); }, "others");
  refused([] { auto out = on_xpu(0); at::twice_out(out, on_xpu(1), 0); }, "same device");

  IS(at::made(), -1);
  IS(at::made(at::Device(at::kXPU, 1)), 1);
  IS(at::which(x), 0);
  IS(at::which(on_xpu(0)), 1);
  IS(at::which(x.to(at::kMeta)), 2);
  IS(at::elsewhere(x), 42);

  const bool is_registered = c10::Dispatcher::singleton().findSchema({"vendor::elsewhere", ""}).has_value();
  std::cout << (is_registered ? "dispatched\n" : "static\n");
}
