// Part of schemac. Launches a ufunc on a GPU. Include ATen's CUDA loops first.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/FunctionTraits.h>

#include <array>

namespace schemac {

// Whether this file is compiled for a GPU older than compute capability 9.0. nvcc lists the targets in rising order.
#ifdef __CUDA_ARCH_LIST__
constexpr bool kHasOldTarget = std::array{__CUDA_ARCH_LIST__}[0] < 900;
#else
constexpr bool kHasOldTarget = false;
#endif

// An empty kernel, by which to find out which target the driver picks for the kernels of the file that has `Functor`.
template <typename Functor>
__global__ void probe() {}

// Whether the current GPU is of 9.0 or later, and runs code that the driver has compiled from an older target's PTX.
template <typename Functor>
bool runs_old_ptx() {
  if (at::cuda::getCurrentDeviceProperties()->major < 9) {
    return false;
  }
  cudaFuncAttributes attributes;
  C10_CUDA_CHECK(cudaFuncGetAttributes(&attributes, probe<Functor>));
  return attributes.ptxVersion < 90;
}

// A functor that converts the result of another to float, which holds every value of a one-byte or two-byte type.
template <typename Functor, typename Operands = typename function_traits<Functor>::ArgsTuple>
struct AsFloat;

template <typename Functor, typename... Operands>
struct AsFloat<Functor, std::tuple<Operands...>> {
  Functor functor;

  __device__ float operator()(Operands... operands) const {
    return static_cast<float>(functor(operands...));
  }
};

// Runs ATen's loop for one output, and avoids a kernel that would fail. On a GPU of 9.0 or 10.x, ATen gives results of
// one or two bytes to a kernel that stores eight at a time. Compiled for an older target, that kernel is only an
// assertion. Returning float makes ATen convert the result, for which it uses another kernel.
template <typename Functor>
void gpu_loop(at::TensorIteratorBase& iter, const Functor& functor) {
  if constexpr (kHasOldTarget && sizeof(typename function_traits<Functor>::result_type) <= 2) {
    if (runs_old_ptx<Functor>()) {
      return at::native::gpu_kernel(iter, AsFloat<Functor>{functor});
    }
  }
  at::native::gpu_kernel(iter, functor);
}

} // namespace schemac
