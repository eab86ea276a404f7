// Part of schemac. Writes a formula's results to tensors that the caller gives: in place, to `out`, or as updates.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <schemac/runtime/fused.h>
#include <schemac/variants.h>

namespace schemac::formulas {

// The tensors that a call writes its last results to.
class Writes {
 public:
  Writes(const Call& call, Form form, Tensors written) : call_(call), form_(form), written_(std::move(written)) {}

  const Tensors& tensors() const {
    return written_;
  }

  // Throws if the call would write an element twice, or one that it reads elsewhere. Otherwise returns the destinations
  // to which a kernel can write as it goes.
  c10::SmallVector<const at::Tensor*, 4> checked_destinations() const {
    c10::SmallVector<const at::Tensor*, 4> destinations(written_.empty() ? 0 : first());
    for (const at::Tensor& target : written_) {
      at::assert_no_internal_overlap(target);
      bool is_safe = target.device() == call_.device();
      for (const at::Tensor& other : written_) {
        is_safe &= &other == &target || !shares_memory(target, other, /*may_be_same=*/false);
      }
      // An update would also change a second argument that is the same tensor, which the formula cannot know.
      bool was_target = false;  // an earlier input was the target itself
      for (const at::Tensor* input : call_.tensors) {
        if (!input) {
          continue;
        }
        if (form_ == Form::Updating) {
          const bool is_target = input->is_same(target);
          is_safe &= !shares_memory(target, *input, /*may_be_same=*/is_target && !was_target);
          was_target |= is_target;
        } else {
          is_safe &= !shares_memory(target, *input, /*may_be_same=*/true);
        }
      }
      destinations.push_back(is_safe ? &target : nullptr);
    }
    return destinations;
  }

  // Copies each result that is not yet in its place, and returns the results with those places among them.
  Tensors finished(Tensors results) const {
    const Write write{call_.formula.name, /*may_resize=*/form_ == Form::Out, /*may_cast=*/true};
    for (size_t index = 0; index < written_.size(); ++index) {
      if (at::Tensor& result = results[first() + index]; !result.is_same(written_[index])) {
        write(written_[index], result);
        result = written_[index];
      }
    }
    return results;
  }

  // An `out` that was empty may have grown into another.
  void check_apart() const {
    for (size_t index = 1; index < written_.size(); ++index) {
      for (size_t earlier = 0; earlier < index; ++earlier) {
        at::assert_no_overlap(written_[index], written_[earlier]);
      }
    }
  }

 private:
  // Returns the first result that is written to a given tensor.
  int first() const {
    return call_.formula.forward.results.size - written_.size();
  }

  // Whether two tensors may have elements in common, other than by being the same view. Throws if they surely have.
  static bool shares_memory(const at::Tensor& target, const at::Tensor& other, bool may_be_same) {
    if (!target.is_alias_of(other)) {
      return false;
    }
    if (may_be_same) {
      at::assert_no_partial_overlap(target, other);
    } else {
      at::assert_no_overlap(target, other);
    }
    const bool is_same_view = target.const_data_ptr() == other.const_data_ptr() && target.sizes() == other.sizes() &&
        target.strides() == other.strides() && target.dtype() == other.dtype();
    if (is_same_view && !may_be_same && target.numel()) {
      at::assert_no_overlap(target, target);  // PyTorch gives up on two views that have gaps
    }
    return !is_same_view && at::get_overlap_status(target, other) != at::MemOverlapStatus::No;
  }

  const Call& call_;
  Form form_;
  Tensors written_;
};

} // namespace schemac::formulas
