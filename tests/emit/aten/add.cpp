// Registers the generated CPU kernel of aten::add as `generated::add`.

#include <ATen/UfuncCPU_add.cpp>
#undef TORCH_ASSERT_NO_OPERATORS

#include <schemac/structured.h>
#include <torch/library.h>

namespace at::native {
// Only the AVX2 kernel is built.
REGISTER_ARCH_DISPATCH(add_stub, DEFAULT, nullptr)
REGISTER_ARCH_DISPATCH(add_stub, AVX512, nullptr)
} // namespace at::native

TORCH_LIBRARY(generated, m) {
  m.def("add", [](const at::Tensor& a, const at::Tensor& b, const at::Scalar& alpha) {
    schemac::Structured<at::native::structured_ufunc_add_CPU, 1> op("add");
    op.meta(a, b, alpha);
    op.impl(a, b, alpha, op.target(0));
    return op.take(0);
  });
}
