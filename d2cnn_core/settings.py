"""What a user chooses about a run. `presets` fills in the rest."""

import math
from dataclasses import dataclass

from d2cnn_core.errors import InputError

PRESETS = ("quick", "standard", "thorough", "paper")
DEFAULT_ENCODER = "facebook/dinov2-small"
SCRATCH_BACKBONES = ("small-cnn", "resnet20")
METHOD_TITLES = {
    "d2cnn-votes": "D²CNN with votes",
    "d2cnn": "D²CNN as published",
    "dcnn": "DCNN",
    "cc": "CC",
    "proden": "PRODEN",
    "crdpll": "CRDPLL",
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to train. A value left as None comes from the preset."""

    method: str = "auto"
    backbone: str = "auto"
    preset: str = "standard"
    epochs: int | None = None
    alpha: float | None = None
    gamma: float | None = None
    t_max: float | None = None
    ramp: float | None = None
    """The share of the epochs over which T rises. 0 holds it at T_max throughout."""
    batch_size: int | None = None
    learning_rate: float | None = None
    image_size: int | None = None
    flip: bool = True
    overrule: bool = True
    fine_tune: bool = False
    holdout: float = 0.0
    """The share of images that a network trained on pixels leaves out, to be judged on."""
    resolved_at: float = 0.9
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"
    compile: bool = False

    def __post_init__(self) -> None:
        _one_of("method", self.method, ("auto", *METHOD_TITLES))
        _one_of("preset", self.preset, PRESETS)
        _one_of("precision", self.precision, ("auto", "float32", "bfloat16"))
        _within("γ (--gamma)", self.gamma, 0, below=1)
        _within("α (--alpha)", self.alpha, 0)
        _within("T_max (--t-max)", self.t_max, 0)
        _within("The ramp (--ramp)", self.ramp, 0, up_to=1)
        _within("The learning rate (--learning-rate)", self.learning_rate, 0)
        _within("The held-out share (--holdout)", self.holdout, 0, up_to=0.5)
        _within("The confidence that counts as resolved (--resolved-at)", self.resolved_at, 0, up_to=1)
        _within("The number of epochs (--epochs)", self.epochs, 1, whole=True)
        _within("The batch size (--batch-size)", self.batch_size, 2, whole=True)
        _within("The image size (--image-size)", self.image_size, 16, up_to=512, whole=True)
        _within("The seed (--seed)", self.seed, 0, below=2**32, whole=True)
        if not self.backbone.strip():
            raise InputError("The backbone is empty. Use auto, small-cnn, resnet20, or an encoder's name or folder.")
        if self.fine_tune and self.backbone in SCRATCH_BACKBONES:
            raise InputError(f"--fine-tune needs a pretrained encoder, and {self.backbone} trains from scratch.")


def _one_of(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f'There is no {name} "{value}". Choose from: {", ".join(choices)}.')


def _within(
    name: str,
    value: float | None,
    least: float,
    *,
    up_to: float = math.inf,
    below: float = math.inf,
    whole: bool = False,
) -> None:
    if value is None or (least <= value <= up_to and value < below and (isinstance(value, int) or not whole)):
        return
    upper = f" and below {below}" if below < math.inf else f" and at most {up_to}" if up_to < math.inf else ""
    raise InputError(f"{name} must be {'a whole number, ' if whole else ''}at least {least}{upper}, not {value}.")
