// Part of schemac. Picks a ufunc's kernel by device and by instruction set.
//
// ATen's DispatchStub cannot serve a library: its layout depends on macros of libtorch's own build, and it
// needs a kernel for every instruction set. Here any set may be left out.
#pragma once

#include <ATen/Version.h>
#include <c10/core/DeviceType.h>
#include <c10/util/Exception.h>

#include <string>
#include <utility>

#ifndef CPU_CAPABILITY
#define CPU_CAPABILITY DEFAULT
#endif

namespace schemac {

// The names that CPU_CAPABILITY can have. Each x86 set includes those before it.
enum class Target { DEFAULT, AVX2, AVX512, CUDA, Count };

// What PyTorch itself uses on this machine, so ATEN_CPU_CAPABILITY is honoured.
inline Target best_cpu_target() {
  static const Target best = [] {
    const std::string name = at::get_cpu_capability();
    return name == "AVX512" ? Target::AVX512 : name == "AVX2" ? Target::AVX2 : Target::DEFAULT;
  }();
  return best;
}

template <typename Kernel>
struct Stub {
  Kernel kernels[static_cast<int>(Target::Count)];

  // Always inlined, so that the linker cannot give every caller the copy compiled for the widest set.
  C10_ALWAYS_INLINE bool add(Target target, Kernel kernel) {
    kernels[static_cast<int>(target)] = kernel;
    return true;
  }

  template <typename... Args>
  void operator()(c10::DeviceType device, Args&&... args) const {
    Kernel kernel = nullptr;
    if (device == c10::DeviceType::CUDA) {
      kernel = kernels[static_cast<int>(Target::CUDA)];
    } else if (device == c10::DeviceType::CPU) {
      for (int target = static_cast<int>(best_cpu_target()); target >= 0 && !kernel; --target) {
        kernel = kernels[target];
      }
    }
    TORCH_CHECK(kernel, "this library was built without a kernel that runs on this ", device, " device");
    kernel(std::forward<Args>(args)...);
  }
};

} // namespace schemac

#ifdef __CUDACC__
#define SCHEMAC_TARGET CUDA
#else
#define SCHEMAC_TARGET CPU_CAPABILITY
#endif

#define SCHEMAC_DECLARE_DISPATCH(kernel_type, stub) extern ::schemac::Stub<kernel_type> stub;
#define SCHEMAC_DEFINE_DISPATCH(stub) decltype(stub) stub = {}
#define SCHEMAC_REGISTER_DISPATCH(stub, kernel) \
  [[maybe_unused]] static const bool stub##_has_kernel = stub.add(::schemac::Target::SCHEMAC_TARGET, kernel);
