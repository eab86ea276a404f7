# The styles and types that libraries in the field use.
library: kinds
operators:
  - func: write(Tensor! out, Tensor x, Tensor!? count=None) -> ()
  - func: pair(Tensor[] xs, Tensor?[] maybe, Scalar? shift=None) -> (Tensor total, int present)
  - func: filled(SymInt[] size, Scalar value=7, *, ScalarType? dtype=int16, Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor
    dispatch:
      CompositeExplicitAutograd: filled_symint
  - func: >-
      describe(int[2] stride=010, bool[2] mask=[True, False], float[] scales=[0.5, 1e-3],
      str text='a, "b" \\ */ \303\251\n', Device where="cpu", int default=-1, ScalarType kind=bfloat16) -> str
  - func: nested(int[][] rows, str[] words, Dict(str, int) counts, (int, float) both, bool[] flags) -> (int[], str[])
  - func: shift(Tensor x, SymInt by=1) -> Tensor
    dispatch:
      CPU, Meta: other::shift_kernel
    autogen: shift.out, shift_
  - func: kinds(Tensor x, SymInt[][] sizes, Scalar by=2j) -> Tensor
