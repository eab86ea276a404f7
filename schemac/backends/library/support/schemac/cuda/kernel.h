// Part of schemac. All that the CUDA kernel of a formula includes. This file has its loads and stores.
#pragma once

#include <schemac/cuda/reductions.h>

namespace schemac::cuda {

using T = S;

// One element for each lane of a turn, aligned for vector loads and stores.
template <typename Item>
struct alignas(sizeof(Item) * kPack < 16 ? sizeof(Item) * kPack : 16) PackOf {
  Item lanes[kPack];
};
using Pack = PackOf<S>;

// Reads a thread's columns from a view, of which `first` is the first element. Those that the row lacks are 0.
template <typename Of, Access kAccess>
__forceinline__ Pack load_pack(const typename Of::Stored* first, Index stride, const Turn& turn) {
  PackOf<typename Of::Stored> stored = {};
  if (kAccess == Access::Packed && turn.has(kPack - 1)) {
    stored = *(const PackOf<typename Of::Stored>*)(first + turn.column(0));
  } else if (kAccess != Access::Packed || kIsRagged) {
#pragma unroll
    for (int lane = 0; lane < kPack; ++lane) {
      stored.lanes[lane] = turn.has(lane) ? first[turn.column(lane) * stride] : 0;
    }
  }
  Pack values;
#pragma unroll
  for (int lane = 0; lane < kPack; ++lane) {
    values.lanes[lane] = Of::read(stored.lanes[lane]);
  }
  return values;
}

template <int kBytes> struct WordOf { using Type = uint4; };
template <> struct WordOf<8> { using Type = uint2; };
template <> struct WordOf<4> { using Type = unsigned; };
template <> struct WordOf<2> { using Type = unsigned short; };

// Stores a pack to global memory. NVRTC often splits a plain assignment into stores of single elements.
template <typename Item>
__forceinline__ void store_to_global(Item* place, const PackOf<Item>& pack) {
  using Word = typename WordOf<sizeof(pack)>::Type;
  Word words[sizeof(pack) / sizeof(Word)];
  memcpy(words, &pack, sizeof(pack));
#pragma unroll
  for (int index = 0; index < int(sizeof(pack) / sizeof(Word)); ++index) {
    __stwb((Word*)place + index, words[index]);
  }
}

template <typename Of, Access kAccess, bool kIsGlobal, int kBeyond = 0>
__forceinline__ void store_pack(typename Of::Stored* first, Index stride, const Turn& turn, const Pack& values) {
  PackOf<typename Of::Stored> stored;
#pragma unroll
  for (int lane = 0; lane < kPack; ++lane) {
    stored.lanes[lane] = Of::written(values.lanes[lane], kBeyond);
  }
  if (kAccess == Access::Packed && turn.has(kPack - 1)) {
    auto* place = first + turn.column(0);
    kIsGlobal ? store_to_global(place, stored) : void(*(PackOf<typename Of::Stored>*)place = stored);
  } else if (kAccess != Access::Packed || kIsRagged) {
#pragma unroll
    for (int lane = 0; lane < kPack; ++lane) {
      if (turn.has(lane)) {
        first[turn.column(lane) * stride] = stored.lanes[lane];
      }
    }
  }
}

// One buffer of the schedule, for the rows of a unit. Its Layout decides which of the members it uses.
template <int kNumber>
class Buffer {
  static constexpr Mode kMode = kLayouts[kNumber].mode;
  static constexpr int kDtype = kLayouts[kNumber].dtype, kBeyond = kLayouts[kNumber].beyond;
  static constexpr bool kAdds = kLayouts[kNumber].adds;
  using Of = Element<kDtype>;

 public:
  static constexpr bool kIsUsed = kMode != Mode::Unused, kSpansUnit = kLayouts[kNumber].accumulates;
  static constexpr bool kHasScratch = kMode == Mode::Scratch || kMode == Mode::Staged;
  static constexpr bool kIsSharedInRow = kHasScratch && !kSpansUnit, kIsSharedInUnit = kHasScratch && kSpansUnit;
  static constexpr bool kMayReplaceInput = kMode == Mode::PerRow && !kSpansUnit;

  __forceinline__ explicit Buffer(const Unit& unit)
      : array_(unit.parameters.arrays[kNumber]), scratch_(kHasScratch ? unit.scratch() + Index(array_.scratch_offset) : nullptr) {}

  // These two are for a buffer with one value in each row.
  __forceinline__ S get() const { return value_; }
  __forceinline__ void set(S value) { value_ = value, sum_.total += kSpansUnit ? value : 0; }

  template <int kView, int kPace>
  __forceinline__ Pack load(const Turn& turn) const {
    constexpr Access kAccess = kAccesses[kView];
    const Index start = Index(turn.row.parameters.starts[kView]), stride = column_stride<kAccess>();
    if constexpr (kAccess != Access::Unused && kMode == Mode::Direct) {
      return load_pack<Of, kAccess>(in_tensor(turn.row) + start * stride, stride * kPace, turn);
    } else if constexpr (kAccess != Access::Unused && kHasScratch) {
      return load_pack<Plain<S>, kAccess>(scratch_ + start, kPace, turn);
    } else {
      Pack values;
#pragma unroll
      for (int lane = 0; lane < kPack; ++lane) {
        values.lanes[lane] = value_;
      }
      return values;
    }
  }

  template <int kView, int kPace>
  __forceinline__ void store(const Turn& turn, Pack values) {
    constexpr Access kAccess = kAccesses[kView];
    const Index start = Index(turn.row.parameters.starts[kView]), stride = column_stride<kAccess>();
    if constexpr (kAccess != Access::Unused && kMode == Mode::Direct) {
      store_pack<Of, kAccess, true, kBeyond>(in_tensor(turn.row) + start * stride, stride * kPace, turn, values);
    } else if constexpr (kAccess != Access::Unused && kMode == Mode::Total) {
#pragma unroll
      for (int lane = 0; lane < kPack; ++lane) {
        sum_.add(values.lanes[lane], turn.has(lane));
      }
      sum_.end_turn();
    } else if constexpr (kAccess != Access::Unused && kHasScratch) {
      values = kAdds || kSpansUnit ? plus(load<kView, kPace>(turn), values) : values;
      store_pack<Plain<S>, kAccess, !kScratchIsShared>(scratch_ + start, kPace, turn, values);
      if constexpr (kAdds) {
        synchronize();  // in another view, another thread may have the same column
      }
    }
  }

  // Prepares the buffer for a row, or, if kSpansUnit, for all rows of the unit that starts there.
  __forceinline__ void begin(const Row& row) {
    sum_ = Sum();
    if constexpr (kMode == Mode::Given) {
      value_ = array_.value;
    } else if constexpr (kMode == Mode::Repeated) {
      value_ = Of::read(*in_tensor(row));
    } else if constexpr (kHasScratch && (kAdds || kSpansUnit)) {
      for (Index column = thread_in_group(); column < Index(array_.width); column += kThreads) {
        scratch_[column] = 0;
      }
    }
  }

  // Writes a result that the loops have left in scratch memory or in registers.
  __forceinline__ void end(const Row& row) const {
    if constexpr (kMode == Mode::Staged) {
      for (Index column = thread_in_group(); column < row.clipped(Index(array_.width)); column += kThreads) {
        in_tensor(row)[column * Index(array_.column_stride)] = Of::written(scratch_[column], kBeyond);
      }
    } else if constexpr (kMode == Mode::PerRow || kMode == Mode::Total) {
      const S value = kMode == Mode::Total ? sum_.result() : kSpansUnit ? S(sum_.total) : value_;
      if (thread_in_group() == 0) {
        *in_tensor(row) = Of::written(value, kBeyond);
      }
    }
  }

 private:
  template <Access kAccess>
  __forceinline__ Index column_stride() const {
    return kAccess == Access::Packed ? 1 : Index(array_.column_stride);
  }

  __forceinline__ typename Of::Stored* in_tensor(const Row& row) const {
    return (typename Of::Stored*)array_.data + row.offset(array_.strides);
  }

  __forceinline__ static Pack plus(Pack one, const Pack& two) {
#pragma unroll
    for (int lane = 0; lane < kPack; ++lane) {
      one.lanes[lane] += two.lanes[lane];
    }
    return one;
  }

  const Parameters::Array& array_;
  S* scratch_;
  S value_ = 0;
  Sum sum_;
};

template <typename... Buffers>
__forceinline__ void begin_unit(const Row& first, Buffers&... buffers) {
  ((Buffers::kSpansUnit ? buffers.begin(first) : void()), ...);
  if constexpr ((Buffers::kIsSharedInUnit || ...)) {
    synchronize();
  }
}

template <typename... Buffers>
__forceinline__ void begin_row(const Row& row, Buffers&... buffers) {
  ((Buffers::kSpansUnit ? void() : buffers.begin(row)), ...);
  if constexpr ((Buffers::kIsSharedInRow || ...)) {
    synchronize();
  }
}

template <typename... Buffers>
__forceinline__ void end_row(const Row& row, const Buffers&... buffers) {
  if constexpr (((Buffers::kIsSharedInRow || Buffers::kMayReplaceInput) || ...)) {
    synchronize();
  }
  ((Buffers::kSpansUnit ? void() : buffers.end(row)), ...);
}

template <typename... Buffers>
__forceinline__ void end_unit(const Row& first, const Buffers&... buffers) {
  if constexpr ((Buffers::kIsSharedInUnit || ...)) {
    synchronize();
  }
  ((Buffers::kSpansUnit ? buffers.end(first) : void()), ...);
}

} // namespace schemac::cuda
