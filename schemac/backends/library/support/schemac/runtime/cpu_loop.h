// Part of schemac. Feeds a formula's CPU kernel from tensors of any strides and dtypes. What the kernel cannot read in
// place goes through a small buffer, so no tensor is copied, and every element gets the same arithmetic.
#pragma once

#include <c10/core/DynamicCast.h>
#include <c10/util/SmallVector.h>
#include <schemac/blocks.h>
#include <schemac/formula_table.h>

#include <cstring>

namespace schemac::formulas {

// One tensor of a loop.
struct LoopTensor {
  int operand;  // its place among the kernel's operands
  at::ScalarType dtype;
  bool is_result;
};

// `Number` is the type in which the kernel computes. An operand that no tensor stands for is an unwanted result, or an
// input that only unwanted results read.
template <typename Number>
struct CpuLoop {
  CpuKernel* kernel;
  const double* constants;
  int result_count, operand_count;
  c10::ArrayRef<LoopTensor> tensors;

  // Computes a chunk. `strides` has each tensor's stride along a row, and then each one's from row to row, in bytes.
  void operator()(char** data, const int64_t* strides, int64_t columns, int64_t rows) const {
    Chunk chunk(*this, data, strides);
    for_each_block(columns, rows, kElementsAtOnce, chunk.is_dense(), [&](Block block) { chunk.compute(block); });
  }

 private:
  class Chunk {
   public:
    Chunk(const CpuLoop& loop, char** data, const int64_t* strides)
        : loop_(loop), count_(loop.tensors.size()), data_(data), strides_(strides) {
      static constexpr Number kAbsent[kElementsAtOnce] = {};
      operands_.assign(loop.result_count, Operand{});
      operands_.resize(loop.operand_count, Operand{(char*)kAbsent, 0, Storage::Native});
      buffers_.resize_for_overwrite(count_);
    }

    bool is_dense() const {
      for (int index = 0; index < count_; ++index) {
        if (!is_contiguous(index) && !is_repeated(index)) {
          return false;
        }
      }
      return true;
    }

    void compute(Block block) {
      const int64_t count = block.height * block.width;
      const int64_t padded = (count + kElementsAtOnce - 1) / kElementsAtOnce * kElementsAtOnce;
      const bool is_whole = block.height == 1 && count == padded;
      for (int index = 0; index < count_; ++index) {
        const bool is_direct = is_whole && is_contiguous(index);
        operands_[loop_.tensors[index].operand] = is_direct ? in_place(index, block) : buffered(index, block, padded);
      }
      loop_.kernel(operands_.data(), loop_.constants, padded);
      for (int index = 0; index < count_ && loop_.tensors[index].is_result; ++index) {
        for (int64_t row = 0; row < block.height && !(is_whole && is_contiguous(index)); ++row) {
          const int64_t size = size_of(index);
          copy(buffer(index) + row * block.width * size, size, start_of(index, block, row), strides_[index], block.width, size);
        }
      }
    }

   private:
    struct Buffer {
      Buffer() {}  // leaves it uninitialized
      Number elements[kBufferSize];
    };

    int64_t size_of(int index) const {
      return c10::elementSize(loop_.tensors[index].dtype);
    }

    // Returns how the kernel reads a tensor's elements, or nothing if it cannot.
    std::optional<Storage> storage_of(int index) const {
      const at::ScalarType dtype = loop_.tensors[index].dtype;
      if (dtype == c10::CppTypeToScalarType<Number>::value) {
        return Storage::Native;
      }
      if (sizeof(Number) == sizeof(float) && (dtype == at::kBFloat16 || dtype == at::kHalf)) {
        return dtype == at::kHalf ? Storage::Half : Storage::BFloat16;
      }
      return std::nullopt;
    }

    bool is_contiguous(int index) const {
      return storage_of(index) && strides_[index] == size_of(index);
    }

    // Whether an input has one value for a whole row.
    bool is_repeated(int index) const {
      return strides_[index] == 0 && !loop_.tensors[index].is_result;
    }

    char* buffer(int index) {
      return reinterpret_cast<char*>(buffers_[index].elements);
    }

    char* start_of(int index, Block block, int64_t row) const {
      return data_[index] + (block.row + row) * strides_[count_ + index] + block.column * strides_[index];
    }

    Operand in_place(int index, Block block) const {
      return {start_of(index, block, 0), strides_[index], *storage_of(index)};
    }

    // Returns the tensor's buffer, which for an input has been filled with `padded` elements.
    Operand buffered(int index, Block block, int64_t padded) {
      const auto [operand, dtype, is_result] = loop_.tensors[index];
      if (is_repeated(index) && (block.height == 1 || strides_[count_ + index] == 0)) {
        std::fill_n(buffers_[index].elements, kElementsAtOnce, c10::fetch_and_cast<Number>(dtype, start_of(index, block, 0)));
        return {buffer(index), 0, Storage::Native};
      }
      const std::optional<Storage> storage = storage_of(index);
      const int64_t size = storage ? size_of(index) : sizeof(Number), count = block.height * block.width;
      for (int64_t row = 0; row < block.height && !is_result; ++row) {
        if (storage) {
          copy(start_of(index, block, row), strides_[index], buffer(index) + row * block.width * size, size, block.width, size);
        } else {
          convert(start_of(index, block, row), strides_[index], dtype, buffers_[index].elements + row * block.width, block.width);
        }
      }
      if (!is_result) {
        copy(buffer(index), 0, buffer(index) + count * size, size, padded - count, size);
      }
      return {buffer(index), size, storage.value_or(Storage::Native)};
    }

    static void copy(const char* from, int64_t from_stride, char* to, int64_t to_stride, int64_t count, int64_t size) {
      const auto of_size = [=]<size_t kSize>() {
        for (int64_t index = 0; index < count; ++index) {
          std::memcpy(to + index * to_stride, from + index * from_stride, kSize);
        }
      };
      size == 2 ? of_size.template operator()<2>() : of_size.template operator()<sizeof(Number)>();
    }

    // Masks and integers that lie side by side get loops of their own, which the compiler vectorizes.
    static void convert(const char* from, int64_t stride, at::ScalarType dtype, Number* __restrict to, int64_t count) {
      const auto contiguous = [=]<typename Stored>(auto value_of) {
        for (int64_t index = 0; index < count; ++index) {
          to[index] = value_of(reinterpret_cast<const Stored*>(from)[index]);
        }
      };
      const auto as_it_is = [](auto value) { return Number(value); };
      switch (stride == int64_t(c10::elementSize(dtype)) ? dtype : at::ScalarType::Undefined) {
        case at::kBool:
          return contiguous.template operator()<uint8_t>([](int byte) { return Number(std::min(byte, 1)); });
#define SCHEMAC_CASE(Stored, name) \
  case at::ScalarType::name:       \
    return contiguous.template operator()<Stored>(as_it_is);
          AT_FORALL_SCALAR_TYPES(SCHEMAC_CASE)
#undef SCHEMAC_CASE
        default:
          for (int64_t index = 0; index < count; ++index) {
            to[index] = c10::fetch_and_cast<Number>(dtype, from + index * stride);
          }
      }
    }

    const CpuLoop& loop_;
    int count_;
    char** data_;
    const int64_t* strides_;
    c10::SmallVector<Operand, 8> operands_;
    c10::SmallVector<Buffer, 8> buffers_;
  };
};

} // namespace schemac::formulas
