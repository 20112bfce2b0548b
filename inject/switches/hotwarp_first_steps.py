"""Records the data of a PyTorch program's first steps, for the judge of results. src/experiment/hook.cpp reads it.

To observe leaves the program as it is, whatever goes wrong here. To rehearse is for a run whose writes are thrown away:
it takes out what makes two right programs differ, records the models' outputs too, and ends the process.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import importlib
import os
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

MOST_CALLS = 8  # Of models, enough for a prefill and some tokens.
MOST_CALLS_BEFORE_STEPS = 2000  # An opening evaluation has fewer.
MOST_MICRO_BATCHES = 512
MOST_TENSORS, WIDTH = 192, 11
PARAMETER_SAMPLES, OUTPUT_SAMPLES = 2**12, 2**20
REHEARSED_SCALE = 2.0**10  # FP16 then holds gradients from 6e-8 to 64 with all its digits.
OWN_RANGE = "hotwarp: first steps"  # The trace's reader leaves out what happens in it.
# Half the gap between two numbers of a type. TF32 has the mantissa of FP16.
ROUNDING = {"torch.bfloat16": 2.0**-8, "torch.float16": 2.0**-11, "tf32": 2.0**-11}

torch: Any = None
Call = Callable[..., Any]


@functools.cache
def signs(count: int) -> Any:
    return torch.randint(2, (count,), generator=torch.Generator().manual_seed(0), device="cpu") * 2 - 1


def is_plain(value: Any) -> bool:
    """To read a sharded tensor would take the other ranks."""
    kinds = torch.Tensor, torch.nn.Parameter
    return type(value) in kinds and value.layout == torch.strided and not value.is_meta and value.numel() > 0


def sample(tensor: Any, most: int) -> Any:
    """The stride is odd, and so does not keep to a few columns."""
    values = tensor.detach().reshape(-1)[:: -(-tensor.numel() // most) | 1]
    return (values.abs() if values.is_complex() else values).to("cpu", torch.float64, copy=True)


def is_compiling() -> bool:
    owner = torch.compiler if hasattr(torch.compiler, "is_compiling") else torch._utils  # It moved in PyTorch 2.3.
    return bool(owner.is_compiling())


class Observer:
    STEPS = 2  # They are lost to the timing, and a schedule's first rate is often zero.

    def __init__(self) -> None:
        self.step, self.is_over, self.has_optimiser = 0, False, False
        self.folder = os.environ["HOTWARP_NOTES"]
        self.losses: list[Any] = []
        self.scaler: Any = None
        self.random_states: set[bytes] = set()
        self.weights: dict[str, Any] = {}
        self.lines: list[str] = []
        self.hooks: list[Any] = []
        self.undo: dict[str, Call] = {}

    def begin(self) -> None:
        is_compiling()  # It fails before PyTorch 2.1.
        self.before(torch.nn.Module, "__init__", self.see_first_module)
        self.before(torch.optim.Optimizer, "__init__", self.see_optimiser)
        self.before(torch, "compile", self.see_compile)
        torch.cuda._lazy_call(self.guarded(sys.stdout.flush))  # What is printed before the work is no result of it.

    def before(self, owner: Any, name: str, look: Call) -> None:
        """Has `look` see each call, until the end."""
        original, guarded = getattr(owner, name), self.guarded(look)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if not is_compiling():
                guarded(*args, **kwargs)
            return original(*args, **kwargs)

        def undo() -> None:
            if getattr(owner, name) is wrapper:
                setattr(owner, name, original)

        setattr(owner, name, wrapper)
        self.undo[f"{owner.__name__}.{name}"] = undo

    def save(self) -> None:
        """Rank 0 speaks for a job."""
        path = f"{self.folder}/first-steps-{os.getpid()}"
        if os.environ.get("RANK", "0") == "0":
            with contextlib.suppress(OSError), open(path, "w", encoding="utf-8", errors="replace") as file:
                file.writelines(self.lines)

    def note(self, *fields: Any) -> None:
        if (line := "\t".join(map(str, fields)) + "\n") not in self.lines:
            self.lines.append(line)

    def note_tensor(self, kind: str, name: str, values: Any) -> None:
        """Sums with random signs keep the distance between two tensors, in a few numbers."""
        signed = values * signs(1 << (len(values) - 1).bit_length())[: len(values)]
        sums = torch.nn.functional.pad(signed, (0, -len(values) % WIDTH)).view(-1, WIDTH).sum(0)[: len(values)]
        numbers = " ".join(f"{number:.9g}" for number in [values.norm().item(), *sums.tolist()])
        self.lines.append(f"tensor\t{kind}\t{self.step}\t{name}\t{numbers}\n")

    def note_rounding(self, parameters: list[Any]) -> None:
        kinds = {str(one.dtype) for one in parameters}
        with contextlib.suppress(RuntimeError):  # A program that uses the newer flags may not read the older ones.
            kinds.add("tf32")
            convolves = torch.backends.cudnn.allow_tf32 and any(one.dim() > 2 for one in parameters)
            if not convolves and not torch.backends.cuda.matmul.allow_tf32:
                kinds.remove("tf32")
        if not any(one.is_cuda for one in parameters):
            kinds.discard("tf32")
        for kind in kinds & set(ROUNDING):
            self.note("rounding", ROUNDING[kind])

    def guarded(self, look: Call) -> Call:
        def guard(*args: Any, **kwargs: Any) -> None:
            try:
                if not self.is_over:
                    look(*args, **kwargs)
            except Exception:
                self.end()

        return guard

    def reading(self, look: Call) -> Call:
        """For what touches tensors. Reading one would break the capture of a graph."""

        def read(*args: Any, **kwargs: Any) -> None:
            on_gpu = torch.cuda.is_initialized()
            if on_gpu and torch.cuda.is_current_stream_capturing():
                return self.end()
            with torch.no_grad(), torch.cuda.nvtx.range(OWN_RANGE) if on_gpu else contextlib.nullcontext():
                look(*args, **kwargs)

        uncompiled = torch.compiler.disable(self.guarded(read))
        return lambda *args, **kwargs: None if is_compiling() or self.is_over else uncompiled(*args, **kwargs)

    def end(self) -> None:
        self.is_over, self.losses, self.weights = True, [], {}
        for undo in self.undo.values():
            undo()
        self.save()

    def see_first_module(self, *args: Any, **kwargs: Any) -> None:
        self.undo["Module.__init__"]()
        self.before(torch.autocast, "__enter__", self.see_autocast)
        self.before(torch.nn.Dropout, "__init__", self.see_dropout)
        self.save()

    def see_compile(self, model: Any = None, **options: Any) -> None:
        """A function may hold a whole step, and Dynamo would then compile what we have put into it."""
        if model is not None and not isinstance(model, torch.nn.Module):
            for hook in self.hooks:
                hook.remove()
            self.end()

    def see_autocast(self, context: Any) -> None:
        if context._enabled and str(context.fast_dtype) in ROUNDING:
            self.note("rounding", ROUNDING[str(context.fast_dtype)])

    def see_dropout(self, module: Any, p: float = 0.5, *args: Any, **kwargs: Any) -> None:
        if p > 0:
            self.note("dropout")

    def see_optimiser(self, *args: Any, **kwargs: Any) -> None:
        """The hooks outlast the steps, since PyTorch is going through them as the last step ends."""
        self.undo["Optimizer.__init__"]()
        self.has_optimiser = True
        optimisers = importlib.import_module("torch.optim.optimizer")
        self.hooks += [optimisers.register_optimizer_step_pre_hook(self.reading(self.see_update))]
        self.hooks += [optimisers.register_optimizer_step_post_hook(self.reading(self.see_updated))]
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
        self.before(scaler, "scale", self.see_scale)
        self.before(torch.autograd, "backward", self.see_backward)

    def see_scale(self, scaler: Any, *args: Any, **kwargs: Any) -> None:
        self.scaler = scaler

    def see_backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        """Nothing is read before the update. If none ever comes, the program's steps are then left as they are."""
        if is_plain(loss) and loss.numel() == 1:
            self.losses.append(loss.detach())
        if len(self.losses) > MOST_MICRO_BATCHES:
            self.end()

    def parameters(self, optimiser: Any) -> Iterator[tuple[str, Any]]:
        found = [one for group in optimiser.param_groups for one in group["params"] if is_plain(one)]
        self.note_rounding(found)
        for number in range(0, len(found), len(found) // MOST_TENSORS + 1):
            yield f"parameter {number} {list(found[number].shape)}", found[number]

    def see_gradients(self, optimiser: Any) -> None:
        scale = getattr(optimiser, "grad_scale", None)  # A fused optimiser does the unscaling itself.
        for name, one in self.parameters(optimiser):
            gradient = one.grad if is_plain(one.grad) else one.new_zeros(1)
            self.note_tensor("gradients", name, sample(gradient, PARAMETER_SAMPLES) / float(scale or 1))

    def has_skipped_a_step(self, optimiser: Any) -> bool:
        """A scaler does so on overflow, and later steps are then of other batches than a run's without one."""
        if not self.scaler or not self.scaler.is_enabled():
            return False
        return bool(getattr(optimiser, "found_inf", None)) or self.scaler.get_scale() < self.scaler._init_scale

    def see_update(self, optimiser: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.weights = {name: sample(one, PARAMETER_SAMPLES) for name, one in self.parameters(optimiser)}
        for name, values in self.weights.items() if self.step == 0 else ():
            self.note_tensor("weights", name, values)
        if self.has_skipped_a_step(optimiser):
            return self.end()
        if not any([*args[1:], kwargs.get("closure")]):
            self.see_gradients(optimiser)

    def see_updated(self, optimiser: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if any([*args[1:], kwargs.get("closure")]):
            self.see_gradients(optimiser)
        for name, one in self.parameters(optimiser):
            self.note_tensor("updates", name, sample(one, PARAMETER_SAMPLES) - self.weights[name])
        self.end_step()

    def end_step(self) -> None:
        """The loss is the sum over a step, which stays when its batch is cut into other parts."""
        if self.losses:
            scale = self.scaler.get_scale() if self.scaler else 1
            self.note_tensor("loss", "loss", sum(sample(loss, 1) for loss in self.losses) / scale)
        if torch.cuda.is_initialized():  # Attention and recurrent layers have dropout without such a module.
            self.random_states.add(bytes(torch.cuda.get_rng_state().tolist()))
        if len(self.random_states) > 1:
            self.note("dropout")
        self.step, self.losses = self.step + 1, []
        self.end() if self.step == self.STEPS else self.save()


class Rehearsal(Observer):
    """Each weight first moves by about the share `nudge`, which shows how far rounding alone moves the data."""

    STEPS = 3  # An update shows in the step after it.

    def __init__(self, nudge: float) -> None:
        self.nudge = nudge
        self.nudged: set[int] = set()
        self.last_model: Any = None
        self.calls: collections.Counter[str] = collections.Counter()
        super().__init__()

    def begin(self) -> None:
        super().begin()
        self.noise = torch.Generator().manual_seed(1)
        importlib.import_module("torch._inductor.config").fallback_random = True  # type: ignore[attr-defined]
        self.turn_dropout_off()
        self.seed_each_batch()
        self.follow_models()
        self.follow_own_updates()

    def end(self) -> None:
        self.save()
        os._exit(0)

    def see_compile(self, model: Any = None, **options: Any) -> None:
        """Here, nothing is lost if that fails."""

    def see_scale(self, scaler: Any, *args: Any, **kwargs: Any) -> None:
        """A scaler begins too high on purpose, and would skip the very steps that are compared."""
        super().see_scale(scaler)
        if scaler.is_enabled():
            scaler._init_scale = min(scaler._init_scale, REHEARSED_SCALE)

    def turn_dropout_off(self) -> None:
        """Its mask changes with the type, the layout and the kernel."""
        functions = torch.nn.functional

        def keep(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
            return input

        def attend(
            query: Any, key: Any, value: Any, attn_mask: Any = None, dropout_p: float = 0, *rest: Any, **more: Any
        ) -> Any:
            return attention(query, key, value, attn_mask, 0.0, *rest, **more)

        def make_recurrent(module: Any, *args: Any, **kwargs: Any) -> None:
            make(module, *args, **kwargs)
            module.dropout = 0.0

        for name in ("dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout"):
            setattr(functions, name, keep)
        attention, functions.scaled_dot_product_attention = functions.scaled_dot_product_attention, attend
        make, torch.nn.RNNBase.__init__ = torch.nn.RNNBase.__init__, make_recurrent

    def seed_each_batch(self) -> None:
        """Its augmentations are then the same, whichever worker prepares it."""
        fetcher = importlib.import_module("torch.utils.data._utils.fetch")._MapDatasetFetcher
        fetch = fetcher.fetch
        sources = [(random.getstate, random.setstate, random.seed)]
        sources += [(torch.get_rng_state, torch.set_rng_state, torch.default_generator.manual_seed)]
        if numpy := sys.modules.get("numpy"):
            sources += [(numpy.random.get_state, numpy.random.set_state, numpy.random.seed)]

        def fetch_seeded(owner: Any, indices: Any) -> Any:
            with contextlib.ExitStack() as restore:
                for get_state, set_state, seed in sources:
                    restore.callback(set_state, get_state())
                    seed(random.Random(repr(indices)).getrandbits(32))
                return fetch(owner, indices)

        fetcher.fetch = fetch_seeded

    def follow_models(self) -> None:
        """A model is a module that is called outside any other. Within it, Dynamo sees the class as it always is."""
        module, call = torch.nn.Module, torch.nn.Module.__call__
        see_call, see_return = self.reading(self.see_call), self.reading(self.see_return)

        def call_model(model: Any, /, *args: Any, **kwargs: Any) -> Any:
            if is_compiling():
                return call(model, *args, **kwargs)
            module.__call__, names = call, list[str]()
            try:
                see_call(model, (args, kwargs), names)
                result = call(model, *args, **kwargs)
                see_return(result, names)
                return result
            finally:
                module.__call__ = call_model

        importlib.import_module("torch._dynamo.eval_frame").skip_code(call_model.__code__)
        module.__call__ = call_model

    def follow_own_updates(self) -> None:
        """Without an optimiser, each backward pass is a step."""
        backward, see = torch.autograd.backward, self.reading(self.see_own_step)

        def backward_and_see(*args: Any, **kwargs: Any) -> None:
            backward(*args, **kwargs)
            if not self.has_optimiser and self.last_model:
                see(*args[:1])

        torch.autograd.backward = backward_and_see

    def see_own_step(self, loss: Any = None) -> None:
        self.see_backward(loss)
        self.see_gradients(self.last_model)
        self.end_step()

    def move_weights(self, parameters: list[Any]) -> None:
        for one in parameters if self.nudge else ():
            if is_plain(one) and one.is_floating_point() and id(one) not in self.nudged:
                self.nudged.add(id(one))
                noise = torch.randn(min(one.numel(), 65521), generator=self.noise, device="cpu").to(one.device)
                noise = noise.repeat(one.numel() // len(noise) + 1)[: one.numel()].view(one.shape)
                one.data.copy_(one.data * (1 + self.nudge * noise))

    def note_tensors(self, kind: str, name: str, tree: Any) -> None:
        leaves = [leaf for leaf in torch.utils._pytree.tree_flatten(tree)[0] if is_plain(leaf)]
        for number, leaf in enumerate(leaves[:MOST_CALLS]):
            if kind == "inputs" or leaf.is_floating_point():
                whole = "" if leaf.is_floating_point() else " whole"
                self.note_tensor(kind, f"{name}: {number} {list(leaf.shape)}{whole}", sample(leaf, OUTPUT_SAMPLES))

    def see_call(self, model: Any, arguments: Any, names: list[str]) -> None:
        if not (parameters := list(model.parameters())):
            return
        self.move_weights(parameters)
        self.last_model = types.SimpleNamespace(param_groups=[{"params": parameters}])
        self.note_rounding(parameters)
        while hasattr(model, "_orig_mod") or isinstance(model, torch.nn.parallel.DistributedDataParallel):
            model = model._orig_mod if hasattr(model, "_orig_mod") else model.module
        self.calls[type(model).__name__] += 1
        if sum(self.calls.values()) <= MOST_CALLS:
            names.append(f"{type(model).__name__}, call {self.calls[type(model).__name__]}")
            self.note_tensors("inputs", names[0], arguments)

    def see_return(self, result: Any, names: list[str]) -> None:
        for name in names:
            self.note_tensors("outputs", name, result)
            self.save()
        if sum(self.calls.values()) >= (MOST_CALLS_BEFORE_STEPS if self.has_optimiser else MOST_CALLS):
            self.end()


def start(module: Any, setting: str) -> None:
    """`setting` is "observe", or the nudge of a rehearsal."""
    global torch
    torch = module
    recorder = Observer() if setting == "observe" else Rehearsal(float(setting))
    recorder.guarded(recorder.begin)()
