// Part of schemac. The steps that concern rows and shapes, as PyTorch operators. Every value has a last dimension here,
// which is of size 1 for a value per row, unless it is 0-d.
#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>
#include <schemac/runtime/analysis.h>

namespace schemac::formulas {

// The columns of a wider value that a slice has, or one side of a join.
struct Cut {
  c10::SymInt start, count, whole;
  int64_t pace;

  Cut(const Analysis& analysis, const Formula& formula, int index, int side) {
    const Step& step = formula.steps[index];
    if (step.function == Function::slice) {
      start = analysis[index].start;
      count = analysis[index].width;
      whole = analysis[step.operands[0]].width;
      pace = int64_t(step.number);
    } else {
      const bool is_cat = step.function == Function::cat;
      start = is_cat && side ? analysis[step.operands[0]].width : side;
      count = analysis[step.operands[side]].width;
      whole = analysis[index].width;
      pace = is_cat ? 1 : 2;
    }
  }

  at::Tensor of(const at::Tensor& wide) const {
    return wide.slice_symint(-1, start, start + count * pace, pace);
  }

  // Returns zeros, with `narrow` in these columns.
  at::Tensor spread(const at::Tensor& narrow) const {
    Shape shape(narrow.sym_sizes());
    shape.back() = whole;
    return narrow.new_zeros_symint(shape).slice_scatter_symint(narrow, -1, start, start + count * pace, pace);
  }
};

inline at::Tensor broadcast_with(const at::Tensor& tensor, c10::SymIntArrayRef shape) {
  return tensor.expand_symint(at::infer_size_symdimvector(tensor.sym_sizes(), shape));
}

// Sums a gradient over the dimensions in which its value was broadcast. A condition holds where it holds anywhere there.
//
// This is what a `fit` step does, and kernels ignore those. A kernel computes every term of a gradient once for each element
// of its launch, so it can add the terms as they are, and sum when it stores. Here each term has only the shape of what it
// was computed from, and adding two would broadcast the smaller, which would then be counted several times. So each term must
// be summed to the shape of its step before it is added.
inline at::Tensor fitted(const at::Tensor& tensor, c10::SymIntArrayRef shape) {
  const at::Tensor summed = at::sum_to(broadcast_with(tensor, shape), shape);
  return tensor.scalar_type() == at::kBool ? summed.to(at::kBool) : summed;
}

inline Shape shape_with_last(const Analysis& analysis, int step) {
  Shape shape = analysis.rows_of(analysis[step].inputs);
  shape.push_back(analysis[step].width);
  return shape;
}

// Returns 0, 1, 2 and so on, in a tensor that can be used beside `like`. A DTensor takes no plain tensor beside it.
inline at::Tensor column_numbers(const at::Tensor& like, const c10::SymInt& width) {
  const at::TensorOptions options = like.options().dtype(at::kLong);
  const bool is_subclass = like.key_set().has(c10::DispatchKey::Python) && !like.is_nested();
  return is_subclass ? like.new_ones_symint({width}, options).cumsum(0).sub(1) : at::arange(width, options);
}

// Computes a step of the table of structures, other than a cast, from the values of the operands that it reads.
inline at::Tensor apply_structure(
    const Formula& formula, const Analysis& analysis, int index, const at::Tensor& x, const at::Tensor& y) {
  const Step& step = formula.steps[index];
  const int like = step.operands[1];
  switch (step.function) {
    case Function::sum:
      return x.sum(at::IntArrayRef{-1}, /*keepdim=*/true);
    case Function::amax:
      if (step.number && TORCH_GUARD_OR_FALSE(analysis[step.operands[0]].width.sym_eq(0))) {
        return x.sum(at::IntArrayRef{-1}, /*keepdim=*/true).sub(INFINITY);
      }
      return x.amax(-1, /*keepdim=*/true);
    case Function::amin:
      return x.amin(-1, /*keepdim=*/true);
    case Function::gather:
      return x.gather(-1, y.to(at::kLong));
    case Function::unsqueeze:
      return x.dim() ? x : x.unsqueeze(0);
    case Function::slice:
      return Cut(analysis, formula, index, 0).of(x);
    case Function::cat:
      return at::cat({x, y}, -1);
    case Function::interleave:
      return at::stack({x, y}, -1).flatten(-2);
    case Function::expand:
      return broadcast_with(x, shape_with_last(analysis, like));
    case Function::fit: {
      Shape shape = shape_with_last(analysis, like);
      if (step.extent == Extent::Row) {
        shape.back() = 1;  // a condition on whole rows gets no columns
      }
      return fitted(x, shape);
    }
    case Function::is_column:
      return column_numbers(x, analysis[like].width).eq(x);
    case Function::part:
      return Cut(analysis, formula, like, step.number).of(x);
    case Function::spread:
      return Cut(analysis, formula, like, 0).spread(x);
    case Function::overlay:
      return x.add(y);
    default:
      return x;
  }
}

} // namespace schemac::formulas
