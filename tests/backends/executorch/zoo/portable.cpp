// portable MODEL.pte: runs the wheel's own kernels behind the generated table, and prints the results.
#include <dlfcn.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <numeric>

#include "RegisterKernels.h"

using namespace executorch::extension;
bool has_started = false;

// The library with the kernels registers a table of its own as it loads. This drops that one.
executorch::runtime::Error executorch::runtime::register_kernels(Span<const Kernel> kernels) {
  const auto real = dlsym(RTLD_NEXT, "_ZN10executorch7runtime16register_kernelsENS0_4SpanIKNS0_6KernelEEE");
  return has_started ? reinterpret_cast<decltype(&register_kernels)>(real)(kernels) : Error::Ok;
}

int main(int, char** arguments) {
  has_started = true;
  ET_CHECK(!torch::executor::hasOpsFn("aten::topk.values"));
  ET_CHECK(torch::executor::register_all_kernels() == executorch::runtime::Error::Ok);
  std::vector<float> values(24);
  std::iota(values.begin(), values.end(), 0);
  Module module(arguments[1]);
  const auto results = module.forward(make_tensor_ptr({2, 3, 4}, values));
  ET_CHECK(results.ok());
  for (const auto& result : *results) {
    for (ssize_t index = 0; index < result.toTensor().numel(); ++index) {
      std::printf("%.9g ", result.toTensor().const_data_ptr<float>()[index]);
    }
  }
}
