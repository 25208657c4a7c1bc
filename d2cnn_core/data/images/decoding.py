"""From a file's bytes to an upright picture with the right tones."""

import io
import warnings
from importlib.util import find_spec
from pathlib import PurePosixPath
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageChops, ImageFile, UnidentifiedImageError

from d2cnn_core.data import limits

HEIC_SUFFIXES = {".heic", ".heif"}

if find_spec("pillow_heif"):
    import pillow_heif

    pillow_heif.register_heif_opener()

# Pillow would run Ghostscript for EPS, whatever the file is called.
_FORMATS = sorted(set(Image.registered_extensions().values()) & set(Image.OPEN) - {"EPS"})
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Our own limit applies instead, and names itself.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadableImage(Exception):
    """The message says why, in a few words."""


def open_picture(file: IO[bytes]) -> ImageFile.ImageFile:
    return Image.open(file, formats=_FORMATS)


def orientation_of(picture: Image.Image) -> int:
    """EXIF's, from 1 to 8."""
    return orientation if (orientation := picture.getexif().get(ExifTags.Base.Orientation)) in _TURNS else 1


def decode(data: bytes, name: str, longest_side: int) -> Image.Image:
    """The whole picture, in mode L or RGB, shrunk to fit `longest_side`."""
    try:
        opened = open_picture(io.BytesIO(data))
        limits.PIXELS.check(opened.width * opened.height, "it")
        scale = min(1, longest_side / max(opened.size))
        opened.draft(None, (max(1, round(opened.width * scale)), max(1, round(opened.height * scale))))
        picture = _visible_tones(_upright(opened))
        picture.thumbnail((longest_side, longest_side), Image.Resampling.BICUBIC)
    except Image.DecompressionBombError:
        raise UnreadableImage(f"it is past the limit of {limits.PIXELS.most:,} {limits.PIXELS.unit}") from None
    except UnidentifiedImageError:
        if PurePosixPath(name).suffix.lower() in HEIC_SUFFIXES and not find_spec("pillow_heif"):
            raise UnreadableImage('HEIC needs the heic extra: pip install ".[heic]" in the clone') from None
        raise UnreadableImage("it is not an image") from None
    except Exception as error:  # Pillow's decoders raise many kinds for damaged files.
        raise UnreadableImage(str(error).rstrip(".") or type(error).__name__) from None
    return picture


def _upright(picture: Image.Image) -> Image.Image:
    """Pillow's own function writes the EXIF data again, which fails on any tag of the wrong type."""
    picture.load()
    turn = _TURNS.get(orientation_of(picture))
    return picture if turn is None else picture.transpose(turn)


def _visible_tones(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):
        return _to_eight_bits(picture)
    if picture.has_transparency_data:
        picture = _flatten(picture.convert("RGBA"))
    return picture if picture.mode in ("L", "RGB") else picture.convert("L" if picture.mode == "1" else "RGB")


def _to_eight_bits(picture: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32), posinf=0, neginf=0)
    low, high = min(0.0, float(values.min())), float(values.max())
    # Cameras and scanners store 8 to 14 bits in a 16-bit file, which would be almost black at full scale.
    white = next((full for full in (1, 255, 4095, 16383, 65535) if high <= full), high)
    return Image.fromarray(((values - low) * (255 / (white - low))).round().astype(np.uint8))


def _flatten(picture: Image.Image) -> Image.Image:
    """Onto white, or onto black where the drawing itself is white."""
    grey, opacity = np.asarray(picture.convert("LA"), dtype=np.float32).reshape(-1, 2).T
    is_light = grey @ opacity > 235 * opacity.sum()
    return Image.alpha_composite(Image.new("RGBA", picture.size, "black" if is_light else "white"), picture)


def is_grey(picture: Image.Image) -> bool:
    if picture.mode == "L":
        return True
    red, green, blue = picture.split()
    return not (ImageChops.difference(red, green).getbbox() or ImageChops.difference(red, blue).getbbox())
