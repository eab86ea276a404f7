// Part of schemac. Cuts a two-dimensional chunk of an iterator into blocks that vector code can take in one call.
#pragma once

#include <algorithm>
#include <cstdint>

namespace schemac {

// The most elements of a block that has to go through buffers.
constexpr int64_t kBufferSize = 256;

struct Block {
  int64_t row, column, height, width;
};

// Calls `visit` for blocks that cover `rows` rows of `columns` elements. Each block is a whole number of vectors of
// `vector_size` in one row, or the rest of a row, or several short rows. With `is_dense`, no operand needs a buffer.
template <typename Visit>
[[gnu::always_inline]] inline void for_each_block(
    int64_t columns, int64_t rows, int64_t vector_size, bool is_dense, const Visit& visit) {
  const bool are_short = columns < 4 * vector_size && columns % vector_size;
  const int64_t band = are_short ? kBufferSize / columns : 1;
  for (int64_t row = 0; row < rows; row += band) {
    const int64_t height = std::min(band, rows - row);
    for (int64_t column = 0, width; column < columns; column += width) {
      const int64_t left = columns - column, whole = left - left % vector_size;
      width = height > 1 || !whole ? left : is_dense ? whole : std::min(whole, kBufferSize);
      visit(Block{row, column, height, width});
    }
  }
}

} // namespace schemac
