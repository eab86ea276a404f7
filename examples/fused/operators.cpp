// The library's kernels, and their registration with PyTorch.

#include <ATen/ATen.h>
#include <fused/NativeFunctions.h>
#include <fused/Operators.h>
#include <schemac/functional.h>
#include <torch/library.h>

namespace fused::native {

at::Tensor rms_norm_cpu(const at::Tensor& x, const at::Tensor& weight, double eps) {
  return x * (x.square().mean(-1, /*keepdim=*/true) + eps).rsqrt() * weight;
}

std::tuple<at::Tensor, at::Tensor> moments(const at::Tensor& x, at::IntArrayRef dim, bool keepdim) {
  return {x.mean(dim, keepdim), x.var(dim, /*correction=*/at::Scalar(0), keepdim)};
}

} // namespace fused::native

static at::Tensor blend_cpu(const at::Tensor& a, const at::Tensor& b, const at::Scalar& weight) {
  return schemac::call_functional<fused::native::structured_ufunc_blend_CPU>(a, b, weight);
}

TORCH_LIBRARY(fused, m) {
  m.def(fused::_ops::blend::schema_str);
  m.def(fused::_ops::rms_norm::schema_str);
  m.def(fused::_ops::moments::schema_str, fused::native::moments);
}

TORCH_LIBRARY_IMPL(fused, CPU, m) {
  m.impl("blend", blend_cpu);
  m.impl("rms_norm", fused::native::rms_norm_cpu);
}
