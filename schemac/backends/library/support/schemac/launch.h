// Part of schemac. Launches a ufunc or a formula on a GPU. Include ATen's CUDA loops first.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/detail/FunctionTraits.h>
#include <ATen/ops/empty_like.h>

#include <array>
#include <vector>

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

// Runs a functor with `kOutputs` results. ATen's loops take no tensor on the CPU, and with several outputs they convert
// no dtype. If an operand needs either, the loop runs on converted copies, and the results are copied back.
template <int kOutputs, typename Functor>
void launch(at::TensorIteratorBase& iter, const Functor& functor) {
  std::vector<at::Tensor> copies;
  const auto fits = [&](int index) {
    return iter.device(index) == iter.device(0) && (kOutputs == 1 || iter.dtype(index) == iter.common_dtype());
  };
  for (int index = 0; index < iter.ntensors(); ++index) {
    if (!fits(index)) {
      const auto options = iter.tensor(0).options().dtype(iter.common_dtype());
      at::TensorIteratorConfig config;
      for (int output = 0; output < kOutputs; ++output) {
        config.add_owned_output(copies.emplace_back(at::empty_like(iter.tensor(output), options)));
      }
      for (int input = kOutputs; input < iter.ntensors(); ++input) {
        config.add_owned_const_input(iter.tensor(input).to(options));
      }
      at::TensorIterator fitting = config.promote_inputs_to_common_dtype(true).build();
      launch<kOutputs>(fitting, functor);
      for (int output = 0; output < kOutputs; ++output) {
        iter.tensor(output).copy_(copies[output]);
      }
      return;
    }
  }
  if constexpr (kOutputs == 1) {
    gpu_loop(iter, functor);
  } else {
    at::native::gpu_kernel_multiple_outputs(iter, functor);
  }
}

} // namespace schemac
