# With version1.json, this stands for what users have stored. Neither file may change.
library: stored
headers: [kernels.h]
operators:
  - func: plain(Tensor x, int[2] size=1, str mode="mean", *, ScalarType? dtype=None) -> (Tensor values, Tensor indices)
    doc: Has named results.
    dispatch: {"CPU, CUDA": plain}
    autogen: plain.out
  - func: blend(Tensor a, Tensor b, Scalar weight=0.5) -> Tensor
    ufunc_inner_loop: blend (Float, Half)
    autogen: blend_
  - func: rows.out(Tensor x, int dim, *, Tensor(a!) out) -> Tensor(a!)
    structured: True
    precomputed: [dim -> int axis]
    dispatch: {CPU: rows}
    autogen: rows
  - func: gated(Tensor a, Tensor b, float k=2) -> Tensor
    elementwise: a * sigmoid(k * b)
  - func: window(Tensor(a) x) -> Tensor(a)
    tags: [pointwise]
