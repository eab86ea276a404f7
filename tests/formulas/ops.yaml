library: formulas
operators:
  - func: swiglu(Tensor gate, Tensor up) -> Tensor
    elementwise: gate * sigmoid(gate) * up
    autogen: swiglu_, swiglu.out

  - func: gelu(Tensor x) -> Tensor
    elementwise: 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))

  - func: huber(Tensor input, Tensor target, Tensor mask, *, Scalar delta=1, bool halve=False) -> Tensor
    dtypes: Floating
    elementwise: |
      size = abs(input - target)
      loss = where(size < delta, 0.5 * size ** 2,
                   delta * (size - 0.5 * delta))   # linear far out
      where(mask, loss, 0) / where(halve, 2, 1)

  - func: adam(Tensor p, Tensor g, Tensor v, float beta, int step) -> (Tensor p, Tensor v)
    dtypes: Floating
    elementwise: |
      v1 = beta * v + (1 - beta) * g * g
      p - 0.01 * g / (sqrt(v1 / (1 - beta ** step)) + 1e-8), v1
    autogen: adam.out

  - func: apart(Tensor a, Tensor b) -> (Tensor, Tensor)
    dtypes: Floating
    elementwise: a * 2, -log(b) + min(b, 1e300)

  - func: nested(Tensor x, float k) -> Tensor
    dtypes: Floating, BFloat16
    elementwise: x * tanh(k * log1p(exp(x)))
    autogen: nested.out

  - func: before(Tensor x, Tensor position, int n) -> Tensor
    elementwise: where(position < n, x, 0)
    autogen: before_, before.out

  - func: counted(Tensor x, Tensor a, Tensor b, Scalar n) -> (Tensor, Tensor, Tensor, Tensor)
    dtypes: Float, BFloat16
    elementwise: |
      same = where(a == b, x, 0)
      same, (max(a, b) - n) * x, where(a * 3 + 1 > 9007199254740993, x, 0), (3 ** abs(a - b) - n) * x

  - func: gap(Tensor x, int n, int m) -> (Tensor, Tensor)
    dtypes: Float
    elementwise: x * (n - m), where(x > 0, n, 0) - m

  - func: divided(Tensor x, Tensor n) -> Tensor
    dtypes: Half, BFloat16
    elementwise: x / n

  - func: clipped(Tensor x, Tensor scale, float low, Scalar high) -> Tensor
    elementwise: clamp(x, low, high) * scale + max(x, -0.1) + where(abs(x) >= high, 4, 0)

  - func: between(Tensor x, Tensor low, Tensor high) -> Tensor
    dtypes: Float, BFloat16
    elementwise: clamp(x, low, high)

  - func: rounded(Tensor x) -> Tensor
    dtypes: Float
    elementwise: x + detach(round(x) - x)

  - func: raised(Tensor x, *, Tensor by) -> Tensor
    dtypes: Float
    elementwise: x + by * by

  - func: mixed(Tensor x, Tensor y, int n=0) -> (Tensor, Tensor)
    elementwise: x * y, (x + y) / -n
    autogen: mixed.out
  - func: mixed_(Tensor(a!) x, Tensor(b!) y, int n=0) -> ()
    structured_delegate: mixed

  - func: root(Tensor x) -> Tensor
    dtypes: Floating
    elementwise: where(x > 0, sqrt(x), x)

  - func: row_root(Tensor x) -> Tensor
    formula: torch.where(x > 0, x.sqrt(), x).sum(-1)

  - func: norm(Tensor x, Tensor weight, float eps=0.001) -> Tensor
    formula: weight * x * rsqrt(x.pow(2).mean(-1, keepdim=True) + eps)

  - func: loss(Tensor x, Tensor target, float? cap=None) -> Tensor
    formula: |
      if cap is not None and cap > 0:
          x = cap * torch.tanh(x / cap)
      F.cross_entropy(x, target, reduction="none")

  - func: parts(Tensor x, Tensor weight) -> (Tensor, Tensor, Tensor)
    formula: (x * weight).softmax(-1), (x * 4).amax(-1).to(torch.int8), weight * weight

  - func: share(Tensor x, Tensor? bias=None) -> Tensor
    formula: x / x.shape[-1] if bias is None else x / x.shape[-1] + bias

  - func: ranked(Tensor x, Tensor y, float weight) -> Tensor
    formula: x.lerp(y, weight) * x.dim()

  - func: decay(Tensor(a!) p, Tensor g, float rate) -> Tensor
    formula: |
      p.sub_(rate * g * g.mean(-1, keepdim=True))
      p.sum(-1)

  - func: descend(Tensor(a!)[] ps, Tensor[] gs, int step, float rate, float decay=0) -> ()
    formula: |
      assert step > 0
      if decay != 0:
          ps.mul_(1 - rate * decay)
      ps.sub_(gs * (rate / (1 - 0.9 ** step)))
