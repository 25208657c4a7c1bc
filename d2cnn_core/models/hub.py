"""Pretrained models, by Hub name or from a local folder. No code that comes with one is run.

Once a model is on this computer, it is read from its folder, and nothing asks the Hub.
"""

import json
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from d2cnn_core.errors import InputError
from d2cnn_core.wording import examples

_UNUSED_WEIGHTS = re.compile(r"^pooler\.|mask_token|num_batches_tracked|^text_|^logit_|^visual_projection")
_WEIGHTS = ("model*.safetensors*", "pytorch_model*.bin*")
_ADVICE = {"backbone": ", or train without one, with small-cnn as the backbone", "detector": ""}


class Pretrained:
    def __init__(self, name: str, setting: str) -> None:
        """`setting` is the one that named it."""
        self.name, self._setting = name, setting

    @cached_property
    def folder(self) -> Path:
        if os.path.isdir(self.name):  # noqa: PTH112  (Path.is_dir raises on a name that is too long)
            return Path(self.name)
        try:
            return self._cached() or self._downloaded()
        except Exception as error:  # The Hub client and its HTTP library each raise their own kinds.
            raise InputError(
                f'The model "{self.name}" is not on this computer and could not be loaded from huggingface.co. Check '
                f"the name and connect to the internet once, or give a folder that holds it{_ADVICE[self._setting]}. "
                f"The cause: {_first_line(error)}.",
                self._setting,
            ) from None

    @property
    def is_here(self) -> bool:
        with suppress(ValueError):  # It is no name that the Hub could have.
            return os.path.isdir(self.name) or self._cached() is not None  # noqa: PTH112
        return False

    def _cached(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        config = try_to_load_from_cache(self.name, "config.json")
        return Path(config).parent if isinstance(config, str) and _has_weights(Path(config).parent) else None

    def _downloaded(self) -> Path:
        from huggingface_hub import snapshot_download, utils

        utils.disable_progress_bars()
        for weights in _WEIGHTS:
            if _has_weights(folder := Path(snapshot_download(self.name, allow_patterns=["*config.json", weights]))):
                return folder
        raise FileNotFoundError("it has no weights that transformers reads")

    @property
    def revision(self) -> str:
        """Changes whenever the model does."""
        if self.folder != Path(self.name):
            return self.folder.name
        return str(max((file.stat().st_mtime_ns for file in self.folder.iterdir()), default=0))

    def settings(self, file: str = "config.json") -> dict[str, Any]:
        """Empty if it has no such file."""
        path = self.folder / file
        with suppress(OSError, ValueError):
            return json.loads(path.read_bytes())
        return {}

    def _load(self, kind: str, **options: Any) -> Any:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = self.folder
        try:
            return getattr(transformers, kind).from_pretrained(
                folder, trust_remote_code=False, local_files_only=True, **options
            )
        except Exception as error:  # transformers and its readers each raise their own kinds.
            raise InputError(
                f'The model "{self.name}" could not be loaded: {_first_line(error)}. Choose another, or save or '
                "download it again.",
                self._setting,
            ) from None

    def processor(self) -> Any:
        return self._load("AutoImageProcessor")

    def network(self, kind: str = "AutoModel") -> Any:
        config = self._load("AutoConfig")
        # timm saves this among a model's arguments, and transformers then gives it twice.
        (getattr(config, "model_args", None) or {}).pop("num_classes", None)
        # Left to itself on a GPU, transformers fetches kernels from the Hub and runs them.
        network, loading = self._load(
            kind, config=config, use_kernels=False, output_loading_info=True, ignore_mismatched_sizes=True
        )
        # transformers fills what it does not find with random numbers.
        lacking = [*loading["missing_keys"], *(key for key, *_ in loading["mismatched_keys"])]
        if lacking := sorted(key for key in lacking if not _UNUSED_WEIGHTS.search(key)):
            raise InputError(
                f'The weights of "{self.name}" do not match its config.json, so it would be partly random. They lack, '
                f"or have in another shape, {examples(lacking, 3)}. Save or download the model again.",
                self._setting,
            )
        return network


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(weights)) for weights in _WEIGHTS)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
