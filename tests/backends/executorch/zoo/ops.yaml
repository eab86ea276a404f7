- func: my::f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  dispatch:
    CUDA: zoo::never
    CPU: zoo::mine

- func: zoo::keyed.out(Tensor z, Tensor? b, Tensor a, *, Tensor(a!) out) -> Tensor(a!)
  type_alias:
    T0: [Float, Double, Half]
    I: [Long]
    F: [Float]
  dim_order_alias:
    Line: [0]
    Image: [0, 2, 3, 1]
  kernels:
    - arg_meta: {a: [I, Line], out: [F, Line], z: [T0, Line]}
      kernel_name: zoo::without_b
    - arg_meta: {z: [F, Image], b: [F, Line], a: [I, Line], out: [F, Line]}
      kernel_name: zoo::with_b
    - arg_meta: null
      kernel_name: zoo::otherwise

- func: zoo::pair.out(Tensor x, Tensor[] rest, *, Tensor(a!) u, Tensor(b!) v) -> (Tensor(a!), Tensor(b!))
  type_alias: {F: [Float]}
  dim_order_alias: {Point: [], Line: [0]}
  kernels:
    - arg_meta: {x: [F, Point], u: [F, Line], v: [F, Line]}
      kernel_name: zoo::pair

- func: >-
    zoo::every.out(Tensor context, int stack, float default, bool flag, str text, Scalar number, int[] ints,
    float[] floats, bool[2] flags, Tensor[] tensors, Tensor?[] holes, int? absent, ScalarType dtype, SymInt[]? sizes,
    *, Tensor(a!) out) -> Tensor(a!)
  kernels: [{kernel_name: zoo::every}]

# Export makes no calls of these, so the program calls them by hand.
- func: zoo::swap(Tensor a, Tensor b) -> (Tensor, Tensor)
  kernels: [{kernel_name: zoo::swap}]
- func: zoo::count(Tensor x) -> int
  kernels: [{kernel_name: zoo::count}]
- func: zoo::raise_(Tensor(a!) self, Tensor(b!)? also) -> Tensor(a!)
  kernels: [{kernel_name: zoo::raise_}]
