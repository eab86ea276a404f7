// Stands in for ATen's CUDA loops, so that generated functors and their launchers run without a GPU.
#pragma once

#include <ATen/native/cpu/Loops.h>

#define __device__
#define GPU_LAMBDA

namespace thrust {
using std::tuple;
}

namespace at::native {

template <typename Functor>
void gpu_kernel(TensorIteratorBase& iter, const Functor& functor) {
  cpu_kernel(iter, Functor(functor));
}

template <typename Functor>
void gpu_kernel_multiple_outputs(TensorIteratorBase& iter, const Functor& functor) {
  cpu_kernel_multiple_outputs(iter, Functor(functor));
}

} // namespace at::native
