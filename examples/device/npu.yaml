# A device outside PyTorch's tree. It adds to native_functions.yaml, and copies none of it.
extends: aten
dispatch_keys: {NPU: PrivateUse1}

operators:
  # What every device needs.
  - op: empty.memory_format
    dispatch: {NPU: npu::empty}
  - op: empty_strided
    dispatch: {NPU: npu::empty_strided}
  - op: resize_
    dispatch: {NPU: npu::resize}
  - op: as_strided
    dispatch: {NPU: npu::as_strided}
  - op: _copy_from
    dispatch: {NPU: npu::copy_from}

  # One `impl` each gives the functional, in-place and out forms, with PyTorch's own checks.
  - op: add.out
    dispatch: {NPU: npu::add}
  - op: cumsum.out
    dispatch: {NPU: npu::cumsum}

  # A new operator.
  - func: npu_square(Tensor self) -> Tensor
    dispatch: {NPU: npu::square}
