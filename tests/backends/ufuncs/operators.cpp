// Registers each ufunc's classes for -DKIND (CPU or CUDA) under the dispatch key -DKEY.

#include <schemac/functional.h>
#include <torch/library.h>
#include <uf/NativeFunctions.h>
#include <uf/Operators.h>

void uf::meta::structured_gap::meta(const at::Tensor& a, const at::Tensor& b) {
  build_borrowing_binary_op(maybe_get_output(), a, b);
}

template <typename Kernel, typename... Args>
auto functional(at::Tensor (*)(Args...)) {
  return +[](Args... args) { return schemac::call_functional<Kernel>(args...); };
}

#define DEFINE(op) \
  m.def(uf::_ops::op::schema_str, \
        torch::dispatch(c10::DispatchKey::KEY, \
                        functional<uf::native::C10_CONCATENATE(structured_ufunc_##op##_, KIND)>(uf::_ops::op::call)))

TORCH_LIBRARY(uf, m) {
  DEFINE(mix);
  DEFINE(flip);
  DEFINE(poly_four);
  DEFINE(which);
  DEFINE(gap);
}
