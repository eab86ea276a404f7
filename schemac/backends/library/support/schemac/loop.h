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
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>

namespace schemac {
inline namespace CPU_CAPABILITY {

// A function that computes `count` elements, a whole number of vectors. `pointers` has the outputs, and then the
// inputs.
using VectorRun = c10::function_ref<void(char* const* pointers, int64_t count)>;

// Elements in memory, with the bytes from each to the next in its row, and from each row to the next.
struct Plane {
  char* start;
  int64_t step, row_step;
};

template <typename Bits>
C10_ALWAYS_INLINE void copy_as(Plane from, Plane to, int64_t width, int64_t height) {
  using Element [[gnu::may_alias]] = Bits;
  for (int64_t row = 0; row < height; ++row, from.start += from.row_step, to.start += to.row_step) {
    if (from.step == 0) {  // only an input repeats, so this fills a buffer
      const Bits repeated = *reinterpret_cast<Element*>(from.start);
      for (int64_t column = 0; column < width; ++column) {
        reinterpret_cast<Element*>(to.start)[column] = repeated;
      }
    } else if (from.step == to.step && width > 4) {  // one of them is a buffer, so both are contiguous
      std::memcpy(to.start, from.start, width * sizeof(Bits));
    } else {
      for (int64_t column = 0; column < width; ++column) {
        *reinterpret_cast<Element*>(to.start + column * to.step) = *reinterpret_cast<Element*>(from.start + column * from.step);
      }
    }
  }
}

// Copies elements of `size` bytes to or from a buffer.
C10_NOINLINE inline void copy_plane(const Plane& from, const Plane& to, int64_t width, int64_t height, int64_t size) {
  switch (size) {
    case 2:
      return copy_as<uint16_t>(from, to, width, height);
    case 4:
      return copy_as<uint32_t>(from, to, width, height);
    default:
      return copy_as<uint64_t>(from, to, width, height);
  }
}

// A two-dimensional chunk of an iterator. `visit` cuts it into contiguous runs of whole vectors, through buffers where
// needed. It depends on neither the operator nor the dtype, so all loops share this code, which keeps them quick to compile.
class Rows {
 public:
  char** data;
  const int64_t* strides;  // in bytes: each operand's stride along a row, and then each one's from row to row
  int outputs, operands;
  int64_t size;  // of an element, in bytes

  C10_NOINLINE void visit(int64_t columns, int64_t rows, VectorRun run) const {
    char* buffers = static_cast<char*>(__builtin_alloca_with_align(operands * kBufferSize * size, /*bits=*/512));
    char** pointers = static_cast<char**>(__builtin_alloca(operands * sizeof(char*)));
    const bool is_dense = std::all_of(strides, strides + operands, [&](int64_t stride) { return stride == size; });
    for_each_block(columns, rows, vector_size(), is_dense, [&](Block block) { visit_block(block, buffers, pointers, run); });
  }

 private:
  int64_t vector_size() const {
    return sizeof(at::vec::Vectorized<float>) >> std::countr_zero(uint64_t(size));
  }

  void visit_block(Block block, char* buffers, char** pointers, VectorRun run) const {
    const int64_t count = block.height * block.width, padded = (count + vector_size() - 1) & -vector_size();
    const auto is_direct = [&](int index) { return block.height == 1 && count == padded && strides[index] == size; };
    const auto buffer = [&](int index) { return Plane{buffers + index * kBufferSize * size, size, block.width * size}; };
    for (int index = 0; index < operands; ++index) {
      pointers[index] = is_direct(index) ? in_tensor(index, block).start : buffer(index).start;
      if (index >= outputs && !is_direct(index)) {
        copy_plane(in_tensor(index, block), buffer(index), block.width, block.height, size);
        if (padded > count) {
          copy_plane({pointers[index], 0, 0}, {pointers[index] + count * size, size, 0}, padded - count, 1, size);
        }
      }
    }
    run(pointers, padded);
    for (int index = 0; index < outputs; ++index) {
      if (!is_direct(index)) {
        copy_plane(buffer(index), in_tensor(index, block), block.width, block.height, size);
      }
    }
  }

  Plane in_tensor(int index, Block block) const {
    const int64_t step = strides[index], row_step = strides[operands + index];
    return {data[index] + block.row * row_step + block.column * step, step, row_step};
  }
};

// The number of elements that is worth a thread of its own, for one loop. Nothing says what a handwritten function
// costs, so large chunks are timed. The fastest one counts, as noise only ever adds time. No result depends on this.
class Grain {
 public:
  static constexpr int64_t kSmallest = 4096;

  int64_t size() const {
    const int64_t measured = measured_.load(std::memory_order_relaxed);
    return measured ? measured : at::internal::GRAIN_SIZE;
  }

  template <typename Work>
  void measure(int64_t count, const Work& work) {
    const int64_t known = measured_.load(std::memory_order_relaxed);
    const bool is_timed = count >= kSmallest && known < at::internal::GRAIN_SIZE;
    const auto start = is_timed ? Clock::now() : Clock::time_point();
    work();
    if (is_timed) {
      const int64_t worth = count * kWorthAThread / std::max(Clock::now() - start, Clock::duration(1));
      if (const int64_t grain = std::clamp(worth, kSmallest, at::internal::GRAIN_SIZE); grain > known) {
        measured_.store(grain, std::memory_order_relaxed);
      }
    }
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kWorthAThread{10};
  std::atomic<int64_t> measured_ = 0;
};

// Runs `run` over an iterator whose elements have `size` bytes.
C10_NOINLINE inline void run_rows(at::TensorIteratorBase& iter, int64_t size, Grain& grain, VectorRun run) {
  constexpr int kFewOperands = 8;
  const int operands = iter.ntensors();
  if (iter.ndim() == 1 && iter.shape()[0] < Grain::kSmallest && operands <= kFewOperands) {
    // One short row needs none of the work of `for_each`.
    char* data[kFewOperands];
    int64_t strides[2 * kFewOperands] = {};
    for (int index = 0; index < operands; ++index) {
      data[index] = static_cast<char*>(iter.operand(index).data);
      strides[index] = iter.operand(index).stride_bytes[0];
    }
    Rows{data, strides, iter.noutputs(), operands, size}.visit(iter.shape()[0], /*rows=*/1, run);
  } else {
    const auto on_rows = [&](char** data, const int64_t* strides, int64_t columns, int64_t rows) {
      grain.measure(columns * rows, [&] { Rows{data, strides, iter.noutputs(), operands, size}.visit(columns, rows, run); });
    };
    iter.for_each(on_rows, grain.size());
  }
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
  static_assert(sizeof(scalar_t) == 2 || sizeof(scalar_t) == 4 || sizeof(scalar_t) == 8);
  static_assert(at::vec::Vectorized<scalar_t>::size() * sizeof(scalar_t) == sizeof(at::vec::Vectorized<float>));
  static Grain grain;
  run_rows(iter, sizeof(scalar_t), grain, [&](char* const* pointers, int64_t count) {
    run_vectors<scalar_t>(op, pointers, count, std::make_index_sequence<kInputs>());
  });
}

} // namespace CPU_CAPABILITY
} // namespace schemac
