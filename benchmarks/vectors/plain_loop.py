"""Embeds pictures as the manual of transformers does, with nothing of palettedb."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModel


class PlainLoop:
    def __init__(self, name: str, dtype: torch.dtype = torch.bfloat16) -> None:
        self._processor, self._dtype = AutoImageProcessor.from_pretrained(name), dtype
        model = AutoModel.from_pretrained(name, dtype=dtype)
        self._forward = getattr(model, "get_image_features", model)

    @torch.inference_mode()
    def embed(self, files: Sequence[Path | bytes], batch: int = 16) -> np.ndarray:
        vectors = []
        for start in range(0, len(files), batch):
            part = (io.BytesIO(it) if isinstance(it, bytes) else it for it in files[start : start + batch])
            inputs = self._processor([Image.open(it).convert("RGB") for it in part], return_tensors="pt")
            vectors.append(self._forward(**inputs.to(self._dtype)).pooler_output.flatten(1).float().numpy())
        return np.concatenate(vectors)
