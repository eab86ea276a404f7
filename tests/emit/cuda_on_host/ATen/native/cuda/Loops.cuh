// Stands in for ATen's CUDA loops, so that generated functors and their launchers run without a GPU.
// It plays a GPU of compute capability 9.0, on which the code was compiled from PTX for 8.0.
#pragma once

#include <ATen/native/cpu/Loops.h>
#include <c10/core/DynamicCast.h>

#include <cstdint>

#define __device__
#define __global__
#define __CUDA_ARCH_LIST__ 800
#define GPU_LAMBDA
#define C10_CUDA_CHECK(call) call

// How many loops have run here. Tests read it to know that a result came from a CUDA functor.
extern "C" {
[[gnu::weak]] int64_t loops_on_host = 0;
}

struct cudaFuncAttributes {
  int ptxVersion;
};

inline void cudaFuncGetAttributes(cudaFuncAttributes* attributes, void (*)()) {
  attributes->ptxVersion = 80;
}

namespace thrust {
using std::tuple;
}

namespace at::cuda {

inline auto getCurrentDeviceProperties() {
  struct Properties {
    int major = 9;
  };
  return std::optional(Properties());
}

} // namespace at::cuda

namespace at::native {

template <typename Functor>
void gpu_kernel(TensorIteratorBase& iter, const Functor& functor) {
  using Traits = function_traits<Functor>;
  TORCH_CHECK(sizeof(typename Traits::result_type) > 2, "ATen's kernel for eight elements is only an assertion in this PTX");
  ++loops_on_host;
  const auto loop = [&](char** data, const int64_t* strides, int64_t count) {
    for (int64_t index = 0; index < count; ++index) {
      const auto result = std::apply(functor, dereference<Traits>(data + 1, strides + 1, index));
      c10::cast_and_store(iter.dtype(0), data[0] + index * strides[0], result);
    }
  };
  iter.serial_for_each(loop, {0, iter.numel()});
  iter.cast_outputs();
}

template <typename Functor>
void gpu_kernel_multiple_outputs(TensorIteratorBase& iter, const Functor& functor) {
  ++loops_on_host;
  cpu_kernel_multiple_outputs(iter, Functor(functor));
}

} // namespace at::native
