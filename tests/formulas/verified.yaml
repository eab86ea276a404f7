library: verified
operators:
  - func: norm(Tensor x, Tensor? weight=None, Tensor? bias=None) -> Tensor
    formula: F.layer_norm(x, x.shape[-1:], weight, bias)
    autogen: norm.out

  - func: rotary(Tensor x, Tensor cos, Tensor sin) -> Tensor
    formula: |
      a, b = x.chunk(2, -1)
      torch.cat((a * cos - b * sin, b * cos + a * sin), -1)

  - func: loss(Tensor logits, Tensor target, Tensor keep) -> Tensor
    formula: torch.where(keep, F.cross_entropy(logits, target, reduction="none"), 0)

  - func: quantized(Tensor x) -> (Tensor, Tensor)
    formula: |
      scale = x.abs().amax(-1, keepdim=True).float() / 127
      (x / scale).round().to(torch.int8), scale

  - func: rooted(Tensor x) -> Tensor
    formula: torch.where(x > 0, x.sqrt(), x)

  - func: step_(Tensor(a!)[] params, Tensor[] grads, float rate=0.1) -> ()
    formula: params -= rate * grads
