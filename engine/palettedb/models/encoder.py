"""Runs a model of transformers on pictures and on text."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer
from transformers.utils import logging

from palettedb.cores import cores
from palettedb.kernels.compiling import Array
from palettedb.pictures.picture import Pixels

_SAFELY = {"local_files_only": True, "trust_remote_code": False}


class Encoder:
    """Any thread may call it. It gives float32 (picture, length), in no particular scale."""

    def __init__(self, folder: Path) -> None:
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._dtype = torch.bfloat16 if _has_bfloat16(self._device) else torch.float32
        self.batch = 8 if self._device.type == "cpu" else 64  # more would outgrow a processor's caches
        torch.set_num_threads(min(torch.get_num_threads(), cores()))  # it knows nothing of a CPU quota
        with _quietly():
            model, report = AutoModel.from_pretrained(
                folder, dtype=self._dtype, use_safetensors=True, output_loading_info=True, **_SAFELY
            )
            self.reads_text = hasattr(model, "get_text_features")
            if not self.reads_text and model.main_input_name != "pixel_values":
                raise ValueError(f"a {type(model).__name__} does not embed pictures")
            self._processor = AutoImageProcessor.from_pretrained(folder, **_SAFELY)
            self._tokenizer = AutoTokenizer.from_pretrained(folder, **_SAFELY) if self.reads_text else None
        # What a checkpoint lacks is made up at random. A classifier's often has no pooler.
        if missing := [key for key in report["missing_keys"] if not key.startswith("pooler.")]:
            raise ValueError(f"its weights lack {min(missing)}")
        self._has_pooler = not report["missing_keys"]
        self._model, self._tokenizing = model.to(self._device), threading.Lock()
        self.length: int = self.pictures([np.zeros((32, 32, 3), np.uint8)]).shape[1]

    def pictures(self, pictures: Sequence[Pixels]) -> Array:
        inputs = self._processor(list(map(Image.fromarray, pictures)), return_tensors="pt")
        forward = self._model.get_image_features if self.reads_text else self._model
        with torch.inference_mode():
            output = forward(**inputs.to(self._device, self._dtype))
            pooled = output.get("pooler_output") if self._has_pooler else None
            return _as_rows(output.last_hidden_state[:, 0] if pooled is None else pooled)

    def text(self, text: str) -> Array:
        """SigLIP was trained on lower case, padded to the full length. Words past that length are cut."""
        assert self._tokenizer
        length = min(self._model.config.text_config.max_position_embeddings, self._tokenizer.model_max_length)
        with self._tokenizing:
            inputs = self._tokenizer(
                [text.lower()], padding="max_length", truncation=True, max_length=length, return_tensors="pt"
            )
        with torch.inference_mode():
            return _as_rows(self._model.get_text_features(**inputs.to(self._device)).pooler_output)


def _as_rows(tensor: Any) -> Array:
    rows: Array = tensor.flatten(1).float().cpu().numpy()
    return rows


def _has_bfloat16(device: torch.device) -> bool:
    """In hardware: where it is emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    has = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(has.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@contextmanager
def _quietly() -> Iterator[None]:
    """Its reports and bars would be taken for errors, and would break a server's lines of JSON."""
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
