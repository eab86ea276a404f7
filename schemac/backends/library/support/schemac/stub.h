// Part of schemac. Picks a ufunc's kernel by device and by instruction set.
//
// ATen's DispatchStub cannot serve a library: its layout depends on macros of libtorch's own build, and it
// needs a kernel for every instruction set. Here any set may be left out.
#pragma once

#include <ATen/Version.h>
#include <c10/core/DeviceType.h>
#include <c10/util/Exception.h>
#include <schemac/hidden.h>

#include <cstdlib>
#include <string>
#include <utility>

#ifndef CPU_CAPABILITY
#define CPU_CAPABILITY DEFAULT
#endif

// `python -m schemac.build.isolate` moves the initializers and finalizers of a translation unit that is built for AVX2
// or AVX-512 to sections of these names, so that they do not run on a processor that lacks those instructions. The
// linker defines the bounds of each section, which are null if there is no such section.
#if defined(__ELF__) && defined(__x86_64__)
#define SCHEMAC_DECLARE_SECTION(name)                                        \
  extern "C" __attribute__((weak)) SCHEMAC_HIDDEN void (*__start_##name[])(); \
  extern "C" __attribute__((weak)) SCHEMAC_HIDDEN void (*__stop_##name[])();
#define SCHEMAC_SECTION(name) {__start_##name, __stop_##name}
#else
#define SCHEMAC_DECLARE_SECTION(name)
#define SCHEMAC_SECTION(name) {nullptr, nullptr}
#endif

SCHEMAC_DECLARE_SECTION(schemac_init_avx2)
SCHEMAC_DECLARE_SECTION(schemac_fini_avx2)
SCHEMAC_DECLARE_SECTION(schemac_init_avx512)
SCHEMAC_DECLARE_SECTION(schemac_fini_avx512)

namespace schemac {

// The names that CPU_CAPABILITY can have. Each x86 set includes those before it.
enum class Target { DEFAULT, AVX2, AVX512, CUDA, Count };

struct FunctionRange {
  void (**begin)();
  void (**end)();
};

// Runs the initializers of the isolated translation units and schedules their finalizers, as the loader does for other
// units. Constructing their globals also registers their kernels.
SCHEMAC_HIDDEN inline void start_units(FunctionRange initializers, FunctionRange finalizers) {
  for (auto* finalizer = finalizers.begin; finalizer != finalizers.end; ++finalizer) {
    std::atexit(*finalizer);
  }
  for (auto* initializer = initializers.begin; initializer != initializers.end; ++initializer) {
    (*initializer)();
  }
}

// Returns the instruction set that PyTorch itself uses on this machine, so ATEN_CPU_CAPABILITY is honoured. The first
// call initializes the translation units of that set and of those before it.
SCHEMAC_HIDDEN inline Target best_cpu_target() {
  static const Target best = [] {
    const std::string name = at::get_cpu_capability();
    const Target target = name == "AVX512" ? Target::AVX512 : name == "AVX2" ? Target::AVX2 : Target::DEFAULT;
    if (target >= Target::AVX2) {
      start_units(SCHEMAC_SECTION(schemac_init_avx2), SCHEMAC_SECTION(schemac_fini_avx2));
    }
    if (target >= Target::AVX512) {
      start_units(SCHEMAC_SECTION(schemac_init_avx512), SCHEMAC_SECTION(schemac_fini_avx512));
    }
    return target;
  }();
  return best;
}

// A ufunc's kernels by target. Calling it runs the CUDA kernel, or the best CPU kernel that was built and can run here.
template <typename Kernel>
struct Stub {
  Kernel kernels[static_cast<int>(Target::Count)];

  // Always inlined, so that the linker cannot give every caller the copy compiled for the widest set.
  C10_ALWAYS_INLINE bool add(Target target, Kernel kernel) {
    kernels[static_cast<int>(target)] = kernel;
    return true;
  }

  template <typename... Args>
  SCHEMAC_HIDDEN void operator()(c10::DeviceType device, Args&&... args) const {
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
