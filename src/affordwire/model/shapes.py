"""Checking the shapes that a user's policy gives to the wiring."""

from collections.abc import Sequence

from torch import Tensor

from affordwire.errors import AffordwireError


class WiringError(AffordwireError, ValueError):
    """An argument does not fit the affordance head or its bridge."""


def require_shape(name: str, tensor: Tensor, **axes: int | None) -> None:
    """Refuse a tensor that does not have these axes. None stands for any size."""
    sizes = zip(tensor.shape, axes.values(), strict=False)
    if tensor.ndim != len(axes) or any(size is not None and has != size for has, size in sizes):
        wanted = [axis if size is None else f"{axis}={size}" for axis, size in axes.items()]
        raise WiringError(
            f"{name} has shape {list(tensor.shape)}, and must have [{', '.join(wanted)}]."
        )


def require_layers(name: str, layers: Sequence[Tensor], **axes: int | None) -> None:
    """Refuse anything but one or more tensors of one shape, with these axes."""
    if len(layers) == 0 or (isinstance(layers, Tensor) and layers.ndim <= len(axes)):
        raise WiringError(f"{name} must be a list of one or more tensors, one for each layer.")
    require_shape(f"{name}[0]", layers[0], **axes)
    first = dict(zip(axes, layers[0].shape, strict=True))
    for number, layer in enumerate(layers):
        require_shape(f"{name}[{number}]", layer, **first)
