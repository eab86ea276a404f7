// Part of schemac. Runs vector code over a TensorIterator with any strides. Elements that are
// not contiguous, or do not fill a vector, go through a buffer, so every element gets the same arithmetic.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/TensorIterator.h>
#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>
#include <schemac/blocks.h>
#include <schemac/lanes.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace schemac {
inline namespace CPU_CAPABILITY {

// A function that computes `count` elements, a whole number of vectors. `pointers` has the outputs, and then the
// inputs.
using VectorRun = c10::function_ref<void(char* const* pointers, int64_t count)>;

// A two-dimensional chunk of an iterator. `visit` cuts it into contiguous runs of whole vectors, through buffers where
// needed. It does not depend on the operator, so all operators share this code, which keeps them quick to compile.
template <typename scalar_t>
class Rows {
 public:
  static constexpr int64_t kWidth = at::vec::Vectorized<scalar_t>::size(), kSize = sizeof(scalar_t);
  struct alignas(64) Buffer {
    scalar_t elements[kBufferSize];
  };

  char** data;
  const int64_t* strides;  // in bytes: each operand's stride along a row, and then each one's from row to row
  int outputs, operands;
  Buffer* buffers;
  char** pointers;

  C10_NOINLINE void visit(int64_t columns, int64_t rows, VectorRun run) const {
    const bool is_dense = std::all_of(strides, strides + operands, [](int64_t stride) { return stride == kSize; });
    for_each_block(columns, rows, kWidth, is_dense, [&](Block block) { visit_block(block, run); });
  }

 private:
  void visit_block(Block block, VectorRun run) const {
    const int64_t count = block.height * block.width, padded = (count + kWidth - 1) / kWidth * kWidth;
    const auto is_direct = [&](int index) { return block.height == 1 && count == padded && strides[index] == kSize; };
    for (int index = 0; index < operands; ++index) {
      scalar_t* buffer = buffers[index].elements;
      pointers[index] = reinterpret_cast<char*>(is_direct(index) ? start_of(index, block, 0) : buffer);
      if (index >= outputs && !is_direct(index)) {
        for (int64_t row = 0; row < block.height; ++row) {
          copy(start_of(index, block, row), strides[index] / kSize, buffer + row * block.width, 1, block.width);
        }
        std::fill(buffer + count, buffer + padded, buffer[0]);
      }
    }
    run(pointers, padded);
    for (int index = 0; index < outputs; ++index) {
      for (int64_t row = 0; row < block.height && !is_direct(index); ++row) {
        copy(buffers[index].elements + row * block.width, 1, start_of(index, block, row), strides[index] / kSize, block.width);
      }
    }
  }

  static void copy(const scalar_t* from, int64_t from_step, scalar_t* to, int64_t to_step, int64_t count) {
    if (from_step == 0) {
      std::fill_n(to, count, scalar_t(*from));
      return;
    }
    for (int64_t index = 0; index < count; ++index) {
      to[index * to_step] = from[index * from_step];
    }
  }

  scalar_t* start_of(int index, Block block, int64_t row) const {
    return reinterpret_cast<scalar_t*>(data[index] + (block.row + row) * strides[operands + index] + block.column * strides[index]);
  }
};

template <typename scalar_t, int kOperands>
C10_NOINLINE void run_rows(at::TensorIteratorBase& iter, int64_t grain_size, VectorRun run) {
  const auto on_rows = [&](char** data, const int64_t* strides, int64_t columns, int64_t rows) {
    typename Rows<scalar_t>::Buffer buffers[kOperands];
    char* pointers[kOperands];
    Rows<scalar_t>{data, strides, iter.noutputs(), kOperands, buffers, pointers}.visit(columns, rows, run);
  };
  iter.for_each(on_rows, grain_size);
  iter.cast_outputs();
}

// Applies `op` to whole vectors. Half and BFloat16 are computed in float, and rounded once.
template <typename scalar_t, typename Op, size_t... kInput>
[[gnu::flatten]] void run_vectors(const Op op, char* const* operands, int64_t count, std::index_sequence<kInput...>) {
  using Vector = at::vec::Vectorized<scalar_t>;
  scalar_t* pointers[1 + sizeof...(kInput)];  // a copy, which no store can change
  std::memcpy(pointers, operands, sizeof(pointers));
  _Pragma("GCC unroll 1") for (int64_t index = 0; index < count; index += Vector::size()) {
    const auto load = [&](size_t input) { return Vector::loadu(pointers[1 + input] + index); };
    if constexpr (sizeof(scalar_t) == 2) {
      const std::tuple halves{at::vec::convert_to_float<scalar_t>(load(kInput))..., 0};
      const auto low = op(std::get<0>(std::get<kInput>(halves))...), high = op(std::get<1>(std::get<kInput>(halves))...);
      at::vec::convert_from_float<scalar_t>(low, high).store(pointers[0] + index);
    } else {
      op(load(kInput)...).store(pointers[0] + index);
    }
  }
}

// Runs a ufunc over an iterator. `op` takes a vector for each input, and returns one.
template <typename scalar_t, size_t kInputs, typename Op>
void vector_loop(at::TensorIteratorBase& iter, const Op& op) {
  run_rows<scalar_t, 1 + kInputs>(iter, at::internal::GRAIN_SIZE, [&](char* const* pointers, int64_t count) {
    run_vectors<scalar_t>(op, pointers, count, std::make_index_sequence<kInputs>());
  });
}

} // namespace CPU_CAPABILITY
} // namespace schemac
