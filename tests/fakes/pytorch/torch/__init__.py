"""As much of PyTorch as `hotwarp try` needs to throw TF32 and torch.compile. Its work goes to the made-up GPU."""

import random
import sys
import time
import types

import gpu

FP32, TF32 = "ampere_sgemm_128x128_nn", "sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_tilesize128x128x32"
ELEMENTWISE = "_ZN2at6native29vectorized_elementwise_kernelILi4EEEvi"
state = types.SimpleNamespace(has_tf32=False, is_compiled=False)
compiler = types.SimpleNamespace(is_compiling=lambda: False)
_C = types.SimpleNamespace(
    _set_cublas_allow_tf32=lambda is_on: setattr(state, "has_tf32", is_on),
    _dynamo=types.SimpleNamespace(eval_frame=types.SimpleNamespace(set_eval_frame=lambda callback: None)),
)
sys.modules["torch._dynamo.eval_frame"] = types.SimpleNamespace(skip_code=lambda code: None)
manual_seed = random.seed


def set_float32_matmul_precision(precision):
    _C._set_cublas_allow_tf32(precision != "highest")


def compile(call, mode=None):
    if mode:
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    state.is_compiled = True
    time.sleep(0.1)
    return call


class Module:
    _compiled_call_impl = None

    def __call__(self):
        return (self._compiled_call_impl or self._call_impl)()

    def compile(self, **options):
        self._compiled_call_impl = compile(self._call_impl, **options)

    def modules(self):
        return [self]

    def parameters(self):
        return iter([0])

    def _call_impl(self):
        gpu.launch(TF32 if state.has_tf32 else FP32, 2_000_000 if state.has_tf32 else 8_000_000, times=2)
        gpu.launch(
            "triton_poi_fused_add_0" if state.is_compiled else ELEMENTWISE, 500_000 if state.is_compiled else 4_000_000
        )
        return 2 + random.random() + (0.002 if state.has_tf32 else 0)


nn = types.SimpleNamespace(Module=Module, RNNBase=type("RNNBase", (Module,), {}))
