// Part of schemac. Runs vector code over a TensorIterator with any strides and any number of outputs. Elements that are
// not contiguous, or do not fill a vector, go through a buffer, so every element gets the same arithmetic.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/TensorIterator.h>
#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>
#include <schemac/lanes.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstring>
#include <new>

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
  static constexpr int64_t kWidth = at::vec::Vectorized<scalar_t>::size(), kBuffer = 256, kSize = sizeof(scalar_t);
  struct alignas(64) Buffer {
    scalar_t elements[kBuffer];
  };

  char** data;
  const int64_t* strides;  // in bytes: each operand's stride along a row, and then each one's from row to row
  int outputs, operands;
  Buffer* buffers;
  char** pointers;

  C10_NOINLINE void visit(int64_t columns, int64_t rows, VectorRun run) const {
    const bool is_dense = std::all_of(strides, strides + operands, [](int64_t stride) { return stride == kSize; });
    const int64_t band = columns < 4 * kWidth && columns % kWidth ? kBuffer / columns : 1;  // short rows share a buffer
    for (int64_t row = 0; row < rows; row += band) {
      const int64_t height = std::min(band, rows - row);
      for (int64_t column = 0, width; column < columns; column += width) {
        const int64_t left = columns - column, whole = left - left % kWidth;
        width = height > 1 || !whole ? left : is_dense ? whole : std::min(whole, kBuffer);
        visit_block({row, column, height, width}, run);
      }
    }
  }

 private:
  struct Block {
    int64_t row, column, height, width;
  };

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

// The results for the two float vectors that one vector of Half or BFloat16 widens to. If they are stages of a formula,
// calling this runs both.
template <typename T>
struct Halves {
  T low, high;
  auto operator()() const requires std::invocable<const T&> {
    return Halves<decltype(low())>{low(), high()};
  }
};

// Runs `stage` and the stages that follow it on `count` vectors, and stores the results.
//
// In a long chain such as tanh(log(exp(x))), each instruction waits for the last, and the processor cannot look ahead
// as far as the next vector. So a formula is split into stages, each of which returns the next, and one stage runs on
// up to `kMost` vectors before the next does.
template <int kMost, typename Stage, typename Store>
void run_stages(int64_t count, const Stage& stage, const Store& store) {
  using Next = decltype(stage(0));
  if constexpr (std::invocable<const Next&>) {
    for (int64_t first = 0; first < count; first += kMost) {
      const int64_t size = std::min<int64_t>(kMost, count - first);
      union Slot {
        Next next;
        Slot() {}
      } slots[kMost];
      _Pragma("GCC unroll 1") for (int64_t index = 0; index < size; ++index) {
        new (&slots[index].next) Next(stage(first + index));
      }
      run_stages<kMost>(
          size,
          [&](int64_t index) { return slots[index].next(); },
          [&](int64_t index, const auto& results) { store(first + index, results); });
    }
  } else {
    _Pragma("GCC unroll 1") for (int64_t index = 0; index < count; ++index) {
      store(index, stage(index));
    }
  }
}

// Runs the first stage of `op`, or all of it if it has no stages.
template <typename Op, typename... Vectors>
auto first_stage(const Op& op, Vectors... inputs) {
  if constexpr (requires { op.first_stage(inputs...); }) {
    return op.first_stage(inputs...);
  } else {
    return op(inputs...);
  }
}

// Applies `op` to `count` contiguous elements. Half and BFloat16 are computed in float, and rounded once. An element's
// inputs are read before its outputs are written, so the two may share memory.
template <typename scalar_t, size_t kOutputs, typename Op, size_t... kInput>
[[gnu::flatten]] void run_vectors(const Op op, char* const* operands, int64_t count, std::index_sequence<kInput...>) {
  using Vector = at::vec::Vectorized<scalar_t>;
  constexpr bool kIsNarrow = sizeof(scalar_t) == 2;
  scalar_t* pointers[kOutputs + sizeof...(kInput)];  // a copy, which no store can change
  std::memcpy(pointers, operands, sizeof(pointers));
  const auto start = [&](int64_t index) {
    [[maybe_unused]] const auto load = [&](size_t input) { return Vector::loadu(pointers[kOutputs + input] + index * Vector::size()); };
    if constexpr (kIsNarrow) {
      const std::tuple halves{at::vec::convert_to_float<scalar_t>(load(kInput))..., 0};
      const auto low = first_stage(op, std::get<0>(std::get<kInput>(halves))...);
      return Halves<std::decay_t<decltype(low)>>{low, first_stage(op, std::get<1>(std::get<kInput>(halves))...)};
    } else {
      return first_stage(op, load(kInput)...);
    }
  };
  const auto store = [&](int64_t index, const auto& results) {
    for (size_t output = 0; output < kOutputs; ++output) {
      scalar_t* const place = pointers[output] + index * Vector::size();
      if constexpr (kIsNarrow) {
        at::vec::convert_from_float<scalar_t>(results.low[output], results.high[output]).store(place);
      } else {
        results[output].store(place);
      }
    }
  };
  run_stages<kIsNarrow ? 4 : 8>(count / Vector::size(), start, store);
}

// Runs `op` over an iterator. `op` takes a vector for each input, and returns an array with a vector for each output.
template <typename scalar_t, size_t kOutputs, size_t kInputs, typename Op>
void vector_loop(at::TensorIteratorBase& iter, int64_t grain_size, const Op& op) {
  run_rows<scalar_t, kOutputs + kInputs>(iter, grain_size, [&](char* const* pointers, int64_t count) {
    run_vectors<scalar_t, kOutputs>(op, pointers, count, std::make_index_sequence<kInputs>());
  });
}

} // namespace CPU_CAPABILITY
} // namespace schemac
