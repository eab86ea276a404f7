library: stored
operators:
  - func: gate(Tensor x, Tensor y) -> Tensor
    elementwise: x * sigmoid(y)
    dtypes: Float
    autogen: gate_
  - func: center_(Tensor(a!)[] rows, Tensor? weight) -> ()
    formula: |
      rows -= rows.mean(-1, keepdim=True)
      if weight is not None:
          rows *= weight
  - func: pick(Tensor x, Tensor index) -> Tensor
    formula: x[..., ::2].gather(-1, index.unsqueeze(-1)).half()
