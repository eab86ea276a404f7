#include <c10/cuda/CUDAStream.h>
#include <zoo/NativeFunctions.h>

__global__ void twice(float* out, const float* x) {
  out[blockIdx.x] = 2 * x[blockIdx.x];
}

void zoo::native::double_into_cuda(at::Tensor& out, const at::Tensor& x, const std::optional<at::Tensor>&) {
  twice<<<x.numel(), 1, 0, c10::cuda::getCurrentCUDAStream()>>>(out.mutable_data_ptr<float>(), x.const_data_ptr<float>());
}
