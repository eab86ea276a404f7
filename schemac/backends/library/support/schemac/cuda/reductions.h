// Part of schemac. The reductions of a CUDA kernel. Each thread adds its own columns, and all threads of a group get the result.
#pragma once

#include <schemac/cuda/functions.h>
#include <schemac/cuda/rows.h>

namespace schemac::cuda {

// Combines the values of kCount neighboring lanes. The order is fixed, so results repeat to the bit.
template <int kCount, typename Reduction, typename Number>
__forceinline__ Number across_lanes(Number value) {
#pragma unroll
  for (int distance = kCount / 2; distance > 0; distance /= 2) {
    value = Reduction::combined(value, __shfl_xor_sync(lanes_of_group(), value, distance));
  }
  return value;
}

template <typename Reduction, typename Number>
__forceinline__ Number across_group(Number value) {
  value = across_lanes<(kThreads < kWarpSize ? kThreads : kWarpSize), Reduction>(value);
  if constexpr (kThreads > kWarpSize) {
    constexpr int kWarps = (kThreads + kWarpSize - 1) / kWarpSize;
    Number* of_warps = (Number*)schemac_shared_memory;
    if (threadIdx.x % kWarpSize == 0) {
      of_warps[threadIdx.x / kWarpSize] = value;
    }
    __syncthreads();
    value = across_lanes<kWarps, Reduction>(of_warps[threadIdx.x % kWarps]);
    __syncthreads();  // the next reduction uses the same memory
  }
  return value;
}

// A thread's sum has the type `Total`, which is double if it has many terms, so a long row is as accurate as a short one.
struct Sum {
  S of_turn = 0;
  Total total = 0;

  template <typename Number>
  __forceinline__ static Number combined(Number one, Number two) { return one + two; }

  __forceinline__ void add(S value, bool counts) { of_turn += counts ? value : 0; }
  __forceinline__ void end_turn() { total += of_turn, of_turn = 0; }
  __forceinline__ S result() const { return S(across_group<Sum>(total)); }
};

// The largest or the smallest value, or NaN if there is one.
template <bool kIsLargest>
struct Extreme {
  S best = S(kIsLargest ? -__builtin_inf() : __builtin_inf());

  __forceinline__ static S combined(S one, S two) {
    return one != one || two != two ? one + two : kIsLargest ? math::fmax(one, two) : math::fmin(one, two);
  }

  __forceinline__ void add(S value, bool counts) {
    best = counts && (value != value || (kIsLargest ? value > best : value < best)) ? value : best;
  }

  __forceinline__ S result() const { return across_group<Extreme>(best); }
};

using Largest = Extreme<true>;
using Smallest = Extreme<false>;

// The value of one column. The other threads hold -0, which changes no sum.
struct Picked {
  S picked = S(-0.0);

  __forceinline__ void add(S value, bool counts) { picked = counts ? value : picked; }
  __forceinline__ S result() const { return across_group<Sum>(picked); }
};

// Stops the kernel with a device-side assertion, as PyTorch's `gather` does, unless a row has the column `index`.
__forceinline__ void check_index(S index, long long width, const char* name) {
  if (thread_in_group() == 0 && !(index >= 0 && index < S(Index(width)))) {
    __assertfail("index out of bounds", "a formula", 0, name, sizeof(char));
  }
}

// The second kernel of a summed gradient adds up `copies` arrays of `size` partial sums, which lie one after another.
struct SumParameters {
  const S* partials;
  char* result;
  long long size, copies;
  long long columns;  // how many elements one block computes; a power of two
};

template <int kDtype, int kBeyond>
__forceinline__ void add_partials(const SumParameters& given) {
  double* totals = (double*)schemac_shared_memory;
  const int thread = threadIdx.x, columns = int(given.columns);
  const long long element = (long long)blockIdx.x * columns + thread % columns;
  double total = 0;
  for (long long copy = thread / columns; copy < given.copies && element < given.size; copy += kSumThreads / columns) {
    total += given.partials[copy * given.size + element];
  }
  totals[thread] = total;
  for (int distance = kSumThreads / 2; distance >= columns; distance /= 2) {
    __syncthreads();
    if (thread < distance) {
      totals[thread] += totals[thread + distance];
    }
  }
  if (thread < columns && element < given.size) {
    ((typename Element<kDtype>::Stored*)given.result)[element] = Element<kDtype>::written(S(totals[thread]), kBeyond);
  }
}

} // namespace schemac::cuda

#define SCHEMAC_SUM_KERNEL(name, dtype, beyond)                                                                           \
  extern "C" __global__ void __launch_bounds__(schemac::cuda::kSumThreads) name(const schemac::cuda::SumParameters given) { \
    schemac::cuda::add_partials<dtype, beyond>(given);                                                                    \
  }
SCHEMAC_SUM_KERNELS
