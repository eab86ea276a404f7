- func: mine::shift.out(Tensor x, SymInt by, *, Tensor(a!) out) -> Tensor(a!)
  type_alias: {T: [Float]}
  dim_order_alias: {D: [0]}
  kernels:
    - {kernel_name: mine::shift_floats, arg_meta: {x: [T, D], out: [T, D]}}
    - {kernel_name: mine::shift_any}
- func: yours::shift(Tensor x, bool[2] signs, int by=3) -> (Tensor, Tensor)
  dispatch: {CPU: yours::shift}
