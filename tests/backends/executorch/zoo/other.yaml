- func: other::f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  kernels: [{kernel_name: zoo::others}]
- func: my::f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  kernels: [{kernel_name: zoo::overridden}]
