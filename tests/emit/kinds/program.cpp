// Implements the kernels of ops.yaml, and calls them through the generated functions.
// The dispatcher refuses a kernel whose C++ signature does not match its schema.

#include <ATen/ATen.h>
#include <kinds/Functions.h>
#include <kinds/NativeFunctions.h>
#include <kinds/RedispatchFunctions.h>

#include <kinds/Register.cpp>

#include <iostream>

// Defined by qualified name, so each must match a generated declaration.
void kinds::native::write(at::Tensor& out, const at::Tensor& x, const std::optional<at::Tensor>& count) {
  out.copy_(x);
  if (count) {
    count->add_(1);
  }
}

std::tuple<at::Tensor, int64_t> kinds::native::pair(
    at::TensorList xs, const c10::List<std::optional<at::Tensor>>& maybe, const std::optional<at::Scalar>& shift) {
  return {at::stack(xs).sum() + shift.value_or(0), maybe.get(0).has_value() + maybe.get(1).has_value()};
}

at::Tensor kinds::native::filled_symint(
    c10::SymIntArrayRef size, const at::Scalar& value, std::optional<at::ScalarType> dtype,
    std::optional<at::Layout> layout, std::optional<at::Device> device, std::optional<bool> pin_memory) {
  return at::full_symint(size, value, dtype, layout, device, pin_memory);
}

std::string kinds::native::describe(
    at::IntArrayRef stride, std::array<bool, 2> mask, at::ArrayRef<double> scales, std::string_view text,
    at::Device where, int64_t last, at::ScalarType kind) {
  return c10::str(stride, " ", mask[0], mask[1], " ", scales, " ", text, " ", where, " ", last, " ", kind);
}

std::tuple<std::vector<int64_t>, std::vector<std::string>> kinds::native::nested(
    at::ArrayRef<std::vector<int64_t>> rows, at::ArrayRef<std::string> words, c10::Dict<std::string, int64_t> counts,
    std::tuple<int64_t, double> both, c10::List<bool> flags) {
  return {{rows[1][0], counts.at(words[0]), std::get<0>(both), flags.get(0)}, words.vec()};
}

at::Tensor other::native::shift_kernel(const at::Tensor& x, int64_t by) {
  return x + by;
}

at::Tensor kinds::native::kinds(const at::Tensor& x, at::ArrayRef<std::vector<c10::SymInt>> sizes, const at::Scalar& by) {
  return x.reshape_symint(sizes[0]) * by;
}

#define SHOW(condition) std::cout << ((condition) ? "ok " : "FAILED ") << #condition << "\n"

int main() {
  const at::Tensor x = at::ones({2});
  at::Tensor out = at::zeros({2}), count = at::zeros({});
  kinds::write(out, x);
  kinds::write(out, x, count);
  SHOW(out.equal(x) && count.item<int>() == 1);

  const auto [total, present] = kinds::pair({x, x}, c10::List<std::optional<at::Tensor>>({x, std::nullopt}), 1);
  SHOW(total.item<int>() == 5 && present == 1);
  SHOW(kinds::filled({2}).equal(at::full({2}, 7, at::kShort)) && kinds::filled({2}).dtype() == at::kShort);
  SHOW(kinds::filled({2}, 1, at::kDouble).dtype() == at::kDouble);
  SHOW(kinds::shift(x).equal(x + 1) && kinds::shift_out(out, x, 4).equal(x + 4));
  SHOW(kinds::redispatch::shift(c10::DispatchKeySet(c10::DispatchKey::CPU), x, 2).equal(x + 2));

  SHOW(kinds::kinds(x, {{c10::SymInt(2), c10::SymInt(1)}}).is_complex());

  c10::Dict<std::string, int64_t> counts;
  counts.insert("a", 5);
  const auto [numbers, words] = kinds::nested({{1}, {2, 3}}, {"a"}, counts, {7, 0.5}, c10::List<bool>({true}));
  SHOW(numbers == std::vector<int64_t>({2, 5, 7, 1}) && words.size() == 1);

  // C++'s defaults must be those that the dispatcher reads from the schema.
  const auto describe = c10::Dispatcher::singleton().findSchemaOrThrow("kinds::describe", "");
  torch::jit::Stack stack;
  describe.schema().checkAndNormalizeInputs(stack);
  describe.callBoxed(stack);
  SHOW(kinds::describe() == stack[0].toStringRef());
  SHOW(kinds::describe() == "[10, 10] 10 [0.5, 0.001] a, \"b\" \\ */ \u00e9\n cpu -1 BFloat16");
}
