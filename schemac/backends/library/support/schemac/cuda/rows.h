// Part of schemac. Which rows and columns a thread of a CUDA kernel computes.
//
// A group of kThreads threads computes one row at a time. It is part of a warp, or a whole block. A unit is the rows that a
// group takes in one go: a single row, or, where a gradient is summed, every n-th row along the last dimension.
// schemac/runtime/cuda_plan.h chooses all of this, and writes schemac/cuda/specialization.h for each kernel.
#pragma once

#include <schemac/cuda/specialization.h>

extern __shared__ __align__(16) char schemac_shared_memory[];

namespace schemac::cuda {

// The runtime fills this as a list of 8-byte words, in this order.
struct Parameters {
  struct Array {
    union {
      char* data;
      S value;  // for Mode::Given
    };
    long long width, column_stride, scratch_offset, strides[kRank];
  } arrays[kBufferCount];
  S* workspace;  // the scratch memory of all groups, unless kScratchIsShared
  long long scratch_size;  // of one group
  long long units, counts[kRank];  // the number of units in all, and along each dimension
  long long last_size;             // the number of rows along the last dimension
  long long columns, column_steps[kRank];  // if kIsPointwise, a row of this many columns is cut into short rows
  long long widths[kLoopCount], starts[kViewCount];
  S constants[kConstantCount];
};

// Returns a thread's place in its group.
__forceinline__ int thread_in_group() {
  return threadIdx.x % kThreads;
}

// Returns the lanes of a thread's warp that are in its group.
__forceinline__ unsigned lanes_of_group() {
  return kThreads >= kWarpSize ? ~0u : ((1u << kThreads % kWarpSize) - 1) << (threadIdx.x % kWarpSize - thread_in_group());
}

// Waits for the other threads of the group, and makes their stores visible.
__forceinline__ void synchronize() {
  if constexpr (kThreads > kWarpSize) {
    __syncthreads();
  } else if constexpr (kThreads > 1) {
    __syncwarp(lanes_of_group());
  }
}

struct Unit {
  static constexpr int kGroups = kBlockThreads / kThreads;  // in a block
  const Parameters& parameters;
  Index number;

  __forceinline__ explicit Unit(const Parameters& given) : parameters(given), number(group()) {}

  __forceinline__ bool exists() const { return number < Index(parameters.units); }
  __forceinline__ void next() { number += Index(gridDim.x) * kGroups; }

  __forceinline__ S* scratch() const {
    if constexpr (kScratchIsShared) {
      return (S*)(schemac_shared_memory + kExchangeBytes) + threadIdx.x / kThreads * int(parameters.scratch_size);
    } else {
      return parameters.workspace + group() * parameters.scratch_size;
    }
  }

 private:
  __forceinline__ static Index group() { return Index(blockIdx.x) * kGroups + threadIdx.x / kThreads; }
};

struct Row {
  const Parameters& parameters;
  Index index[kRank];
  bool is_first = true;

  // Starts at the first row of a unit.
  __forceinline__ explicit Row(const Unit& unit) : parameters(unit.parameters) {
    Index rest = unit.number;
#pragma unroll
    for (int dim = kRank - 1; dim > 0; --dim) {
      index[dim] = rest % Index(parameters.counts[dim]), rest /= Index(parameters.counts[dim]);
    }
    index[0] = rest;
  }

  __forceinline__ bool exists() const { return is_first || (kAccumulates && index[kRank - 1] < Index(parameters.last_size)); }
  __forceinline__ void next() { is_first = false, index[kRank - 1] += Index(parameters.counts[kRank - 1]); }

  __forceinline__ Index offset(const long long (&strides)[kRank]) const {
    Index total = 0;
#pragma unroll
    for (int dim = 0; dim < kRank; ++dim) {
      total += index[dim] * Index(strides[dim]);
    }
    return total;
  }

  // Returns how many of `width` columns this row has. The last piece of a row that was cut may be shorter.
  __forceinline__ Index clipped(Index width) const {
    const Index left = kIsPointwise ? Index(parameters.columns) - offset(parameters.column_steps) : width;
    return left < width ? left : width;
  }
};

// The kPack columns that a thread computes in one turn of a loop. They lie side by side if kHasVectors, and otherwise so
// that neighboring threads have neighboring columns. All threads of a group make the same number of turns.
struct Turn {
  const Row& row;
  Index width, start = 0;

  __forceinline__ Turn(const Row& of, int loop) : row(of), width(of.clipped(Index(of.parameters.widths[loop]))) {}

  __forceinline__ bool exists() const { return kIsPointwise ? start == 0 : start < width; }
  __forceinline__ void next() { start += kThreads * kPack; }

  __forceinline__ Index column(int lane) const {
    return start + (kHasVectors ? thread_in_group() * kPack + lane : lane * kThreads + thread_in_group());
  }

  __forceinline__ bool has(int lane) const { return column(kIsRagged ? lane : 0) < width; }
};

} // namespace schemac::cuda
