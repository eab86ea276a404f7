// A stand-in for libcuda.so.1 that runs kernels on the host. A module is the path of a shared library that g++ has built.
// Real machine code and PTX are accepted too, and never run.

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "threads.h"

#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region

namespace {

enum Result { kSuccess = 0, kInvalidValue = 1, kInvalidImage = 200, kInvalidContext = 201, kNotFound = 500, kAssert = 710, kFailed = 719 };
constexpr int kCapabilities[] = {80, 90, 990};  // of each device; no NVRTC knows the last
constexpr unsigned kSharedBytes = 48 * 1024;

struct Module {
  void *context, *library;
};

struct Function {
  void* context;
  void (*call)(void** parameters);
};

thread_local void* current_context = nullptr;
thread_local int capture_mode = 0;
Block block;
bool has_asserted = false;

} // namespace

extern "C" {

alignas(16) char schemac_shared_memory[kSharedBytes + 64];
// For the tests to read.
int emulated_launches = 0, emulated_cubins = 0, emulated_ptx = 0;
void *emulated_stream = nullptr, *emulated_context = nullptr;

void __syncthreads() { block.wait_for_block(); }
void __syncwarp(unsigned lanes) { block.exchange(lanes, 0, 0); }
double emulated_shuffle(unsigned lanes, double value, int distance) { return block.exchange(lanes, value, distance); }
void __assertfail(const char*, const char*, unsigned, const char*, size_t) { has_asserted = true; }

int cuInit(unsigned) { return kSuccess; }
int cuGetExportTable(const void** table, const void*) { return *table = nullptr, kNotFound; }  // NVRTC asks for the driver's cache
int cuDriverGetVersion(int* version) { return *version = 13000, kSuccess; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, kSuccess; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return *context = (void*)intptr_t(device + 1), kSuccess; }
int cuCtxGetCurrent(void** context) { return *context = current_context, kSuccess; }
int cuThreadExchangeStreamCaptureMode(int* mode) { return std::swap(*mode, capture_mode), kSuccess; }
int cuCtxSetCurrent(void* context) { return current_context = context, kSuccess; }

int cuGetErrorString(int error, const char** text) {
  *text = error == kAssert ? "device-side assert triggered" : error == kFailed ? "threads wait for others in vain" : "invalid call";
  return kSuccess;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = attribute == 75 ? kCapabilities[device] / 10 : kCapabilities[device] % 10;
  return attribute == 75 || attribute == 76 ? kSuccess : kInvalidValue;
}

int cuModuleLoadData(Module** module, const char* image) {
  const bool is_cubin = !std::strncmp(image, "\177ELF", 4), is_ptx = !is_cubin && std::strstr(image, ".entry schemac_");
  emulated_cubins += is_cubin, emulated_ptx += is_ptx;
  *module = new Module{current_context, is_cubin || is_ptx ? nullptr : dlopen(image, RTLD_NOW)};
  return !current_context ? kInvalidContext : is_cubin || is_ptx || (*module)->library ? kSuccess : kInvalidImage;
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
  void* call = module->library ? dlsym(module->library, (std::string("call_") + name).c_str()) : nullptr;
  *function = new Function{module->context, (void (*)(void**))call};
  return module->library && !call ? kNotFound : kSuccess;
}

// Blocks and threads go forward in one launch and backward in the next. Shared memory starts as NaNs.
int cuLaunchKernel(Function* function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads, unsigned block_y,
                   unsigned block_z, unsigned shared_bytes, void* stream, void** parameters, void** extra) {
  const bool has_valid_sizes =
      blocks > 0 && blocks <= INT32_MAX && threads > 0 && threads <= Block::kMostThreads && threads % Block::kWarp == 0;
  if (!has_valid_sizes || grid_y * grid_z * block_y * block_z != 1 || shared_bytes > kSharedBytes || extra) {
    return kInvalidValue;
  }
  if (function->context != current_context) {
    return kInvalidContext;
  }
  const bool is_reversed = emulated_launches++ % 2;
  emulated_stream = stream, emulated_context = current_context, has_asserted = false, gridDim.x = blocks;
  if (__asan_poison_memory_region) {
    __asan_unpoison_memory_region(schemac_shared_memory, shared_bytes);
    __asan_poison_memory_region(schemac_shared_memory + shared_bytes, sizeof(schemac_shared_memory) - shared_bytes);
  }
  for (unsigned number = 0; number < blocks && function->call; ++number) {
    blockIdx.x = is_reversed ? blocks - 1 - number : number;
    std::memset(schemac_shared_memory, 0xff, shared_bytes);
    if (!block.run(threads, is_reversed != number % 2, [&] { function->call(parameters); })) {
      return kFailed;
    }
  }
  return has_asserted ? kAssert : kSuccess;
}

} // extern "C"
