"""A stand-in for a GPU, and a record of what comes back from any device to the host.

The stand-in computes on the CPU, but to torch and to the models it is another device: its tensors
have no `numpy()`, and don't mix with the host's. It can't show CUDA's own kernels or speed.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

aten = torch.ops.aten
_LIBRARY = torch.library.Library("aten", "IMPL")
_INDEXING = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_


def pretend_gpu():
    """Register the stand-in. That can't be undone, so it is for a process of its own."""
    _setup_privateuseone_for_python_backend("pretend")
    torch.autograd.set_multithreading_enabled(False)
    _LIBRARY.impl("_thnn_fused_gru_cell", _gru_cell, "AutogradPrivateUse1")
    _Pretending().__enter__()
    return torch.device("pretend", 0)


def _gru_cell(from_input, from_state, state, input_bias, state_bias):
    """The one kernel that torch expects of a GPU, and lacks on the CPU."""
    x, h = (from_input + input_bias).chunk(3, 1), (from_state + state_bias).chunk(3, 1)
    new = (x[2] + (x[0] + h[0]).sigmoid() * h[2]).tanh()
    return torch.lerp(new, state, (x[1] + h[1]).sigmoid()), state


class _Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, content):
        layout = content.shape, content.stride(), content.storage_offset()
        away = cls._make_wrapper_subclass(cls, *layout, dtype=content.dtype, device="pretend:0")
        away.content = content
        return away

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), options=None):
        return _compute(function, args, options or {})

    def tolist(self):
        return self.cpu().tolist()

    def __reduce_ex__(self, protocol):
        return self.detach().cpu().__reduce_ex__(protocol)


class _Pretending(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), options=None):
        return _compute(function, args, options or {})


def _compute(function, args, options):
    inputs = [leaf for leaf in tree_leaves((args, options)) if isinstance(leaf, torch.Tensor)]
    is_away = any(isinstance(tensor, _Away) for tensor in inputs)
    if is_away and function.overloadpacket is not aten.copy_:
        # As on CUDA, a scalar may stay on the host, and so may the indices in brackets.
        together = [args[0], *args[2:3]] if function.overloadpacket in _INDEXING else inputs
        if any(type(t) is not _Away and torch.is_tensor(t) and t.dim() for t in together):
            raise RuntimeError(f"{function} got tensors on two devices.")
    if options.get("device") is not None:
        is_away, options = (
            options["device"].type != "cpu",
            options | {"device": torch.device("cpu")},
        )
    contents, named = tree_map_only(_Away, lambda away: away.content, (args, options))
    result = function(*contents, **named)
    if not is_away:
        return result
    result = tree_map(lambda t: _Away(t) if torch.is_tensor(t) else t, result)
    if function._schema.is_mutable and function._schema.returns:
        return options.get("out", args[0])
    return result


class Returns(TorchDispatchMode):
    """Lists each operation that makes the host wait for data from a device."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, function, types, args=(), options=None):
        result = function(*args, **options or {})
        inputs = [leaf for leaf in tree_leaves(args) if torch.is_tensor(leaf)]
        if function.overloadpacket in _INDEXING:  # Only a mask has a size to find out.
            waits = any(i is not None and i.dtype is torch.bool and not i.is_cpu for i in args[1])
        elif function.overloadpacket in (aten._to_copy, aten.copy_):
            waits = result.is_cpu and not inputs[-1].is_cpu
        else:
            reads = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
            waits = reads & set(function.tags) and not inputs[0].is_cpu
        if waits:
            self.found.append(str(function))
        return result
