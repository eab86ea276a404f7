#include <ATen/Dispatch.h>
#include <fused/NativeFunctions.h>

void fused::meta::structured_moments::meta(const at::Tensor& x) {
  TORCH_CHECK(x.dim() == 2, "fused::moments takes a matrix, not a tensor of ", x.dim(), " dimensions");
  // Symbolic sizes keep the number of rows dynamic under torch.compile.
  set_output(0, {x.sym_size(0)}, x.options());
  set_output(1, {x.sym_size(0)}, x.options());
}

// The outputs have the shape that `meta` asked for, are contiguous, and share no memory with `x`.
void fused::native::structured_moments_cpu::impl(const at::Tensor& x, const at::Tensor& mean, const at::Tensor& variance) {
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "fused::moments", [&] {
    const auto rows = x.accessor<const scalar_t, 2>();
    for (int64_t row = 0; row < x.size(0); ++row) {
      double average = 0, squares = 0;
      for (int64_t column = 0; column < x.size(1); ++column) {
        const double step = rows[row][column] - average;
        average += step / (column + 1);
        squares += step * (rows[row][column] - average);
      }
      mean.mutable_data_ptr<scalar_t>()[row] = average;
      variance.mutable_data_ptr<scalar_t>()[row] = squares / x.size(1);
    }
  });
}

at::Tensor fused::native::rms_norm_cpu(const at::Tensor& x, const at::Tensor& weight, double eps) {
  return x.mul(x.square().mean(-1, /*keepdim=*/true).add(eps).rsqrt()).mul(weight).contiguous();
}

void fused::native::store_rows_cpu(at::Tensor& cache, const at::Tensor& rows, int64_t start) {
  cache.narrow(0, start, rows.size(0)).copy_(rows);
}
