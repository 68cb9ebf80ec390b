"""torchvision's transforms, v1 and v2, and those of timm's `create_transform`, as native ones.

To add one whose options have the names of its attributes, put it into `_PIXEL_OPS`. Any other gets
a function in `_RULES`. The library refuses an option that it does not know, so a transform that
has gained one stays in Python.
"""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from .. import ops
from .._dataset import Transform
from .._errors import Error
from .._options import Options


class Stays(Exception):
    """Why something cannot run natively."""


@dataclass(frozen=True)
class Moved:
    """The native work so far, and what torchvision would hold at that point."""

    channels: int
    pixels: tuple[Transform, ...] = ()  # these work on uint8, with the channels last
    is_tensor: bool = False  # or else a PIL image
    is_tagged: bool = False  # as a tv_tensors.Image
    normalize: Options | None = None  # once it is float32; empty while that is from 0 to 1
    last: tuple[Transform, ...] = ()  # these work on the finished tensor

    def then(self, op: Transform) -> Moved:
        if self.normalize is not None or self.last:
            raise Stays("its native form works on uint8 pixels, before they are scaled or erased")
        return replace(self, pixels=(*self.pixels, op))

    def ops(self) -> list[Transform]:
        if self.normalize is not None:
            return [*self.pixels, ops.normalize(**self.normalize), *self.last]
        return [*self.pixels, ops.to_layout(), *self.last] if self.is_tensor else [*self.pixels]


def name_of(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def _known_name(transform: Any) -> str | None:
    """A subclass may do anything, so only torchvision's and timm's very classes count."""
    kind = type(transform)
    if kind.__module__.startswith("timm.data."):
        return f"timm.{kind.__name__}"
    return kind.__name__ if kind.__module__.startswith("torchvision.transforms.") else None


def _is_v2(transform: Any) -> bool:
    return type(transform).__module__.startswith("torchvision.transforms.v2.")


def steps_of(transform: Any) -> Iterator[Any]:
    """The transforms of a Compose and of those inside it, in order."""
    if _known_name(transform) == "Compose":
        for step in transform.transforms:
            yield from steps_of(step)
    elif transform is not None:
        yield transform


def _options(transform: Any) -> Options:
    own = {name: it for name, it in vars(transform).items() if not name.startswith("_")}
    return {name: it for name, it in own.items() if name not in ("training", "inplace")}


def _filter(interpolation: Any, is_tensor: bool, resizes: bool) -> str:
    name = str(getattr(interpolation, "value", interpolation))
    name = {"0": "nearest", "2": "bilinear", "3": "bicubic"}.get(name, name)  # Pillow's numbers
    if is_tensor and name == ("nearest" if resizes else "bilinear"):
        raise Stays(f"on a tensor, its {name} filter differs from Pillow's")
    return name


def _pixel_options(transform: Any, moved: Moved) -> Options:
    options = _options(transform)
    resizes = "antialias" in options
    if not options.pop("antialias", True) and moved.is_tensor:  # Pillow always antialiases
        raise Stays("antialias is off")
    if "interpolation" in options:
        options["interpolation"] = _filter(options["interpolation"], moved.is_tensor, resizes)
    if options.get("expand") and moved.is_tensor:
        raise Stays("on a tensor, it expands to another size than with Pillow")
    if isinstance(options.get("fill"), dict):
        raise Stays("its fill is a dict")
    return options


def _random_crop(transform: Any, moved: Moved) -> Moved:
    options = _pixel_options(transform, moved)
    if _is_v2(transform) and options["padding"]:
        left, right, top, bottom = options["padding"]
        options["padding"] = [left, top, right, bottom]
    return moved.then(ops.random_crop(**options))


def _auto_augment(transform: Any, moved: Moved) -> Moved:
    options = _pixel_options(transform, moved)
    pairs = transform._policies if _is_v2(transform) else options.pop("policies")
    if pairs != transform._get_policies(transform.policy):
        raise Stays("its pairs of edits were changed")
    return moved.then(ops.auto_augment(**options))


def _grayscale(transform: Any, moved: Moved) -> Moved:
    if moved.is_tensor and moved.channels == 1 and not _is_v2(transform):
        return moved  # v1 leaves such a tensor as it is, whatever channels are asked for
    gray = moved.then(ops.grayscale(**_options(transform)))
    return replace(gray, channels=transform.num_output_channels)


def _branch(transforms: list[Any], moved: Moved) -> tuple[Transform, ...]:
    """What may or may not run must leave the kind of image as it is."""
    inside = start = replace(moved, pixels=())
    for transform in transforms:
        for step in steps_of(transform):
            try:
                inside = move(step, inside)
            except Stays as reason:
                raise Stays(f"{name_of(step)} is inside, and {reason}") from None
    if replace(inside, pixels=()) != start:
        raise Stays("what is inside changes the kind of image")
    return inside.pixels


def _random_apply(transform: Any, moved: Moved) -> Moved:
    return moved.then(ops.random_apply(*_branch(list(transform.transforms), moved), p=transform.p))


def _random_choice(transform: Any, moved: Moved) -> Moved:
    choices = [ops.random_apply(*_branch([it], moved), p=1) for it in transform.transforms]
    return moved.then(ops.random_choice(*choices, p=transform.p))


def _need_tensor(moved: Moved, wanted: bool = True) -> None:
    if moved.is_tensor != wanted:
        raise Stays(f"it is given {'a tensor' if moved.is_tensor else 'a PIL image'}")


def _pil_to_tensor(transform: Any, moved: Moved) -> Moved:
    _need_tensor(moved, False)
    return replace(moved, is_tensor=True)


def _to_tensor(transform: Any, moved: Moved) -> Moved:
    if torch.get_default_dtype() != torch.float32:
        raise Stays("PyTorch's default type is not float32")
    return replace(_pil_to_tensor(transform, moved), normalize={})


def _to_dtype(transform: Any, moved: Moved) -> Moved:
    _need_tensor(moved)
    if transform.dtype == (torch.uint8 if moved.normalize is None else torch.float32):
        return moved
    if transform.dtype != torch.float32 or not getattr(transform, "scale", True) or moved.last:
        raise Stays("only the scaling of pixels to float32 is native")
    return replace(moved, normalize={})


def _normalize(transform: Any, moved: Moved) -> Moved:
    if moved.normalize != {} or moved.last:
        raise Stays("it does not come right after the scaling to float32")
    options = _options(transform)
    if any(torch.as_tensor(it).numel() not in (1, moved.channels) for it in options.values()):
        raise Stays(f"the image has {moved.channels} channels")
    normalized = replace(moved, normalize=options)
    normalized.ops()  # so that a refusal comes now
    return normalized


def _erase(options: Options, moved: Moved) -> Moved:
    _need_tensor(moved)
    if options["value"] is None or isinstance(options["value"], str):
        if moved.normalize is None:
            raise Stays("its noise on uint8 differs")
        options["value"] = "random"
    return replace(moved, last=(*moved.last, ops.random_erasing(layout="chw", **options)))


def _rgb(transform: Any, moved: Moved) -> Moved:
    return moved if moved.channels == 3 else replace(moved.then(ops.grayscale(3)), channels=3)


def _timm_filter(interpolation: Any) -> str:
    if not isinstance(interpolation, tuple | list):
        return _filter(interpolation, False, False)
    if sorted(map(_timm_filter, interpolation)) != ["bicubic", "bilinear"]:
        raise Stays("it draws from other filters than bilinear and bicubic")
    return "random"


def _timm_crop(transform: Any, moved: Moved) -> Moved:
    _need_tensor(moved, False)
    options = {**_options(transform), "interpolation": _timm_filter(transform.interpolation)}
    return moved.then(ops.random_resized_crop(**options))


def _timm_policy(transform: Any) -> tuple[object, ...]:
    """All that decides what timm's RandAugment does."""
    edits = [{**vars(it), "hparams": it.hparams.get("translate_pct")} for it in transform.ops]
    weights = transform.choice_weights
    return transform.num_layers, edits, None if weights is None else [*weights]


def _timm_rand_augment(transform: Any, moved: Moved) -> Moved:
    """timm keeps no config, so this looks for the one from which it makes the same policy."""
    _need_tensor(moved, False)
    make = sys.modules[type(transform).__module__].rand_augment_transform
    # These come from timm if it cannot read the config, and from edits that are not its own.
    with contextlib.suppress(AssertionError, AttributeError, LookupError, ValueError):
        edit = transform.ops[0]
        fill, resample = edit.kwargs["fillcolor"], edit.kwargs["resample"]
        start = f"rand-n{transform.num_layers}-m{edit.magnitude:g}-p{edit.prob:f}"
        start += f"-mstd{min(edit.magnitude_std, 101):f}"
        start += f"-mmax{edit.magnitude_max}" if edit.magnitude_max else ""
        for config in (start + it for it in ("", "-inc1", "-tweights", "-t3a", "-t3aw")):
            same = make(config, {"img_mean": fill, "interpolation": resample})
            if _timm_policy(same) == _timm_policy(transform):
                options: Options = {"interpolation": _timm_filter(resample), "fill": fill}
                return moved.then(ops.rand_augment(config=config, **options))
    raise Stays("no config gives its edits")


def _timm_erasing(transform: Any, moved: Moved) -> Moved:
    if (transform.min_count, transform.max_count) != (1, 1) or transform.rand_color:
        raise Stays("only one rectangle, of the mode const or pixel, is native")
    options = {
        "p": transform.probability,
        "scale": [transform.min_area, transform.max_area],
        "ratio": [*map(math.exp, transform.log_aspect_ratio)],
        "value": "random" if transform.per_pixel else 0,
    }
    return _erase(options, moved)


_PIXEL_OPS: dict[str, Callable[..., Transform]] = {
    "AugMix": ops.aug_mix,
    "CenterCrop": ops.center_crop,
    "ColorJitter": ops.color_jitter,
    "GaussianBlur": ops.gaussian_blur,
    "Pad": ops.pad,
    "RandAugment": ops.rand_augment,
    "RandomAffine": ops.random_affine,
    "RandomGrayscale": ops.random_grayscale,
    "RandomHorizontalFlip": ops.random_horizontal_flip,
    "RandomPerspective": ops.random_perspective,
    "RandomPhotometricDistort": ops.random_photometric_distort,
    "RandomResizedCrop": ops.random_resized_crop,
    "RandomRotation": ops.random_rotation,
    "RandomShortestSize": ops.random_shortest_size,
    "RandomSolarize": ops.random_solarize,
    "RandomVerticalFlip": ops.random_vertical_flip,
    "RandomZoomOut": ops.random_zoom_out,
    "Resize": ops.resize,
    "ScaleJitter": ops.scale_jitter,
    "TrivialAugmentWide": ops.trivial_augment,
}

_RULES: dict[str, Callable[[Any, Moved], Moved]] = {
    "AutoAugment": _auto_augment,
    "ConvertImageDtype": _to_dtype,
    "Grayscale": _grayscale,
    "Identity": lambda _, moved: moved,
    "Normalize": _normalize,
    "PILToTensor": _pil_to_tensor,
    "RGB": _rgb,
    "RandomApply": _random_apply,
    "RandomChoice": _random_choice,
    "RandomCrop": _random_crop,
    "RandomErasing": lambda transform, moved: _erase(_options(transform), moved),
    "ToDtype": _to_dtype,
    "ToImage": lambda _, moved: replace(moved, is_tensor=True, is_tagged=True),
    "ToPureTensor": lambda _, moved: replace(moved, is_tagged=False),
    "ToTensor": _to_tensor,
    "timm.MaybePILToTensor": lambda _, moved: replace(moved, is_tensor=True),
    "timm.MaybeToTensor": lambda it, moved: moved if moved.is_tensor else _to_tensor(it, moved),
    "timm.RandAugment": _timm_rand_augment,
    "timm.RandomErasing": _timm_erasing,
    "timm.RandomResizedCropAndInterpolation": _timm_crop,
}


def move(transform: Any, moved: Moved) -> Moved:
    """The native work with one more transform, unless that `Stays`."""
    name = _known_name(transform)
    try:
        if name in _PIXEL_OPS:
            return moved.then(_PIXEL_OPS[name](**_pixel_options(transform, moved)))
        if name in _RULES:
            return _RULES[name](transform, moved)
    except Error as refusal:
        raise Stays(str(refusal)) from None
    raise Stays("it has no native form" if name else "it is not one of torchvision's own classes")
