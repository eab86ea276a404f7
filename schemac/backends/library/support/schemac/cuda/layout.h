// Part of schemac. How a CUDA kernel reaches each of its buffers. The runtime decides that, and the kernel is compiled for it.
#pragma once

namespace schemac::cuda {

enum class Mode {
  Unused,
  Given,     // a 0-d CPU tensor, whose value is a parameter
  Repeated,  // an input with one value in each row
  Direct,    // columns in a tensor's own memory
  Scratch,   // columns in scratch memory
  Staged,    // columns of a result, which are put together in scratch memory and then copied
  Register,  // a value per row that is no result
  PerRow,    // a result with one value in each row
  Total,     // a result that is the sum of the columns
};

struct Layout {
  Mode mode;
  int dtype;         // the at::ScalarType of the memory that the kernel reads or writes
  int beyond;        // for float8, the bits that a number becomes if it is too large
  bool adds;         // see Array::adds in schemac/runtime/launch.h
  bool accumulates;  // it sums all rows of a unit, and is written after the last
};

enum class Access { Unused, Single, Packed };  // of a view: one element at a time, or with vector loads and stores

constexpr int kWarpSize = 32;
constexpr int kExchangeBytes = kWarpSize * sizeof(double);  // shared memory starts with one number for each warp
constexpr int kSumThreads = 512;                            // in a block that adds up partial sums

} // namespace schemac::cuda
