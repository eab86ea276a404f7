#include <ATen/WrapDimUtils.h>
#include <ATen/ops/arange.h>
#include <zoo/NativeFunctions.h>

namespace zoo {

meta::structured_reverse::meta_return_ty meta::structured_reverse::meta(const at::Tensor& self, int64_t dim) {
  const int64_t wrapped = at::maybe_wrap_dim(dim, self.dim());
  set_output_contiguous(0, self.sizes(), self.options());
  return precompute_out<>().set_wrapped(wrapped).set_inner(c10::multiply_integers(self.sizes().slice(wrapped + 1)));
}

// Right only if `out` is contiguous and is not `self`.
void native::structured_reverse_cpu::impl(const at::Tensor& self, int64_t wrapped, int64_t inner, const at::Tensor& out) {
  const at::Tensor dense = self.contiguous();
  const int64_t length = self.size(wrapped);
  for (int64_t index = 0; index < self.numel(); ++index) {
    const int64_t place = index / inner % length;
    out.mutable_data_ptr<float>()[index] = dense.const_data_ptr<float>()[index + (length - 1 - 2 * place) * inner];
  }
}

void meta::structured_ends::meta(const at::Tensor& x) {
  TORCH_CHECK(x.dim() == 2, "ends takes a matrix");
  set_output(0, {x.sym_size(0)}, x.options());
  set_output(1, {x.sym_size(0)}, x.options());
}

void native::structured_ends_cpu::impl(const at::Tensor& x, const at::Tensor& first, const at::Tensor& last) {
  first.copy_(x.select(1, 0));
  last.copy_(x.select(1, -1));
}

// Through raw pointers, as kernels in the field write, so that PyTorch sees nothing of it.
void native::double_into_cpu(at::Tensor& out, const at::Tensor& x, const std::optional<at::Tensor>& calls) {
  const at::Tensor dense = x.contiguous();
  for (int64_t index = 0; index < x.numel(); ++index) {
    out.mutable_data_ptr<float>()[index] = 2 * dense.const_data_ptr<float>()[index];
  }
  if (calls) {
    *calls->mutable_data_ptr<int64_t>() += 1;
  }
}

std::tuple<at::Tensor, at::Tensor> native::total(at::TensorList xs, const std::optional<at::Tensor>& bias) {
  at::Tensor sum = bias ? *bias : xs[0].new_zeros({});
  for (const at::Tensor& x : xs) {
    sum = sum.add(x);
  }
  return {sum, sum.sum()};
}

at::Tensor native::ramp_symint(
    c10::SymInt n, std::optional<at::ScalarType> dtype, std::optional<at::Layout> layout, std::optional<at::Device> device,
    std::optional<bool> pin_memory) {
  return at::arange(n, dtype.value_or(at::kFloat), layout, device, pin_memory);
}

at::Tensor native::scale_by_tensor(const at::Tensor& x, const at::Tensor& by) {
  return x.mul(by);
}

at::Tensor native::scale_by_scalar(const at::Tensor& x, const at::Scalar& by) {
  return x.mul(by);
}

at::Tensor& native::bump_(at::Tensor& self, double by) {
  return self.add_(by);
}

at::Tensor native::head(const at::Tensor& x) {
  return x.select(0, 0);
}

void native::add_to(at::Tensor& self, const at::Tensor& other) {
  self.add_(other);
}

at::Tensor& native::negate(at::Tensor& self) {
  return self.neg_();
}

at::Tensor native::second(at::Tensor& q, at::Tensor& k, int64_t) {
  return k.copy_(q.neg_());
}

std::tuple<at::Tensor, at::Tensor> native::both(at::Tensor& q, at::Tensor& k, const at::Tensor& x) {
  return {q.add_(x), k.sub_(x)};
}

at::Tensor native::first_of(const c10::List<std::optional<at::Tensor>>& maybe) {
  return maybe.get(0)->detach().clone();
}

at::Tensor native::deep(c10::Dict<std::string, at::Tensor> named, at::ArrayRef<std::vector<at::Tensor>> rows) {
  return named.at("x").detach().add(rows[0][0].detach());
}

std::string native::kind(double) {
  return "float";
}

std::string native::kind(int64_t) {
  return "int";
}

std::string native::kind(const at::Scalar&) {
  return "Scalar";
}

at::Tensor native::pick(const at::Tensor& x, double, bool) {
  return x.new_full({}, 1);
}

at::Tensor native::pick(const at::Tensor& x, int64_t) {
  return x.new_full({}, 2);
}

at::Tensor native::pick(const at::Tensor& x, const at::Scalar&) {
  return x.new_full({}, 3);
}

at::Tensor native::pick(const at::Tensor& x, const at::Tensor&) {
  return x.new_full({}, 4);
}

at::Tensor native::echo(
    const at::Tensor& x, int64_t integer, int64_t size, std::optional<int64_t> maybe_integer, double real,
    std::optional<double> maybe_real, const at::Scalar& scalar, bool flag, at::IntArrayRef one_or_more,
    at::IntArrayRef integers, at::ArrayRef<double> reals) {
  double sum = integer + size + maybe_integer.value_or(0) + real + maybe_real.value_or(0) + flag + one_or_more.at(1);
  sum = std::accumulate(integers.begin(), integers.end(), std::accumulate(reals.begin(), reals.end(), sum));
  return x.new_full({}, scalar.toComplexDouble() + sum, at::kComplexDouble);
}

at::Tensor native::cube(const at::Tensor& x, std::string_view how, at::IntArrayRef) {
  return how == "pow" ? x.pow(3) : x.mul(x).mul(x);
}

} // namespace zoo
