# A kernel for each dtype of a matrix.
- func: demo::scale_shift.out(Tensor x, float scale, Scalar shift, *, Tensor(a!) out) -> Tensor(a!)
  type_alias:
    F: [Float]
    D: [Double]
  dim_order_alias:
    Rows: [0, 1]
  kernels:
    - arg_meta: {x: [F, Rows], out: [F, Rows]}
      kernel_name: demo::scale_shift_float
    - arg_meta: {x: [D, Rows], out: [D, Rows]}
      kernel_name: demo::scale_shift_double

# An operator of ATen's needs no schema.
- op: neg.out
  kernels:
    - kernel_name: demo::neg_out
