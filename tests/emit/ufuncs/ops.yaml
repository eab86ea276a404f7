library: uf
headers: [kernels.h]
operators:
  - func: mix(Tensor a, Tensor b, *, Scalar k=2) -> Tensor
    ufunc_inner_loop:
      Generic: mix (Float, Long, Half, BFloat16)

  # One tensor, and nothing else.
  - func: flip(Tensor x) -> Tensor
    ufunc_inner_loop:
      ScalarOnly: flip (Bool, Half)

  # Plain values between four tensors, with names that C++ or the loops use.
  - func: poly.four(Tensor iter, int default, Tensor b, Tensor scalar_t, float? shift, Tensor d, bool negate) -> Tensor
    ufunc_inner_loop: poly (Double, BFloat16)

  # Each function returns a number of its own, to show which one ran.
  - func: which(Tensor a, Tensor b) -> Tensor
    ufunc_inner_loop:
      Generic: one (Float, Double)
      ScalarOnly: two (Int)
      CPU: two (Short)
      CUDA: two (Char)
      CPUScalar: three (Double, Long)
      CPUVector: four (Double)
      CUDAFunctor: Five (Double)
      CUDAFunctorOnSelf: Six (Double)

  # Comparisons in SCHEMAC_UFUNC bodies.
  - func: compare(Tensor x, Tensor y, int form) -> Tensor
    ufunc_inner_loop:
      Generic: compare (Float, BFloat16, Int)
      CPU: same (ComplexFloat)

  # Each way to write vector code of one's own.
  - func: larger(Tensor x, Tensor y) -> Tensor
    ufunc_inner_loop:
      CPU: overloaded (Double)
      CPUScalar: larger (Float, Half)
      CPUVector: masks (Float, Half)
      Generic: larger (Int)
  - func: delegating(Tensor x, Tensor y) -> Tensor
    ufunc_inner_loop:
      CPU: delegating (Float)
      CUDA: larger (Float)

  # PyTorch's own form, with a `meta` written by hand.
  - func: gap(Tensor a, Tensor b) -> Tensor
    structured_delegate: gap.out
  - func: gap.out(Tensor a, Tensor b, *, Tensor(a!) out) -> Tensor(a!)
    structured: True
    structured_inherits: TensorIteratorBase
    ufunc_inner_loop: gap (Float)
