// AOT kernels for the CPU, which take a call whose first tensor has two elements.
#include <ATen/ATen.h>
#include <ATen/NativeAotStubs.h>

#include <iostream>

// These stand in for NativeAotStubs.cpp, which leaves the CPU without a kernel.
namespace at::native {

bool fill_out(const Tensor& self, const Tensor& out) {
  return self.numel() == 2 && out.fill_(7).defined();
}

bool make_result(const Tensor& self, Tensor& result) {
  result = at::full({}, 7.0);
  return self.numel() == 2;
}

DEFINE_DISPATCH(sin_aot_stub);
DEFINE_DISPATCH(cos_aot_stub);
DEFINE_DISPATCH(trace_aot_stub);
REGISTER_ALL_CPU_DISPATCH(sin_aot_stub, &fill_out)
REGISTER_ALL_CPU_DISPATCH(cos_aot_stub, &fill_out)
REGISTER_ALL_CPU_DISPATCH(trace_aot_stub, &make_result)

} // namespace at::native

void show(const at::Tensor& x) {
  for (const auto& result : {x.sin(), x.clone().sin_(), x.cos(), x.trace()}) {
    std::cout << result.max().item<int>();
  }
  std::cout << " ";
}

int main() {
  show(at::zeros({1, 2}));
  show(at::zeros({1, 3}));
  at::globalContext().setAllowNativeAot(false);
  show(at::zeros({1, 2}));
  at::globalContext().setMaskUnconditionalNativeAot(true);
  show(at::zeros({1, 2}));
}
