library: fused
headers: [kernels.h]
sources: [operators.cpp]

operators:
  # A ufunc. One C++ template gives the scalar, vector and CUDA loops.
  - func: blend(Tensor a, Tensor b, *, Scalar weight=0.5) -> Tensor
    ufunc_inner_loop:
      Generic: blend (Floating, Half, BFloat16)
    autogen: blend_, blend.out

  # Plain operators, each with a kernel of its own.
  - func: rms_norm(Tensor x, Tensor weight, float eps=1e-6) -> Tensor
    dispatch:
      CPU: rms_norm_cpu

  - func: moments(Tensor x, int[1] dim=-1, bool keepdim=False) -> (Tensor mean, Tensor variance)
