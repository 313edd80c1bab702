"""Features from a model that puts regions and expressions into one space of vectors."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import PIL.Image
import torch
import torch.nn.functional as F
from torch import Tensor

from crec_lab.data.boxes import crop_corners, iou
from crec_lab.lab.features.hub import kept_while_unchanged, model_type, pretrained
from crec_lab.lab.features.resnet import weights_hash
from crec_lab.lab.support.records import prepared

OWL_VIT = "google/owlvit-base-patch32"
OWL_VIT_SIDE = 384  # half of its own. Below this its accuracy falls fast.
IOU_TEMPERATURE = 0.1
VISION_LANGUAGE_TYPES = ("owlvit", "clip", "siglip")  # as transformers names them
CROPS_AT_ONCE, TEXTS_AT_ONCE = 16, 64


class VisionLanguageModel:
    """An extractor that gives each region one vector of length 1, and each expression too."""

    grid = 1
    caveats: tuple[str, ...] = ("The pretrained model may have seen the test images.",)
    kind = "vision-language"  # tuned.toml has options for some kinds
    model_class = "AutoModel"  # in transformers
    padding = "max_length"  # SigLIP reads the padding too

    def __init__(self, name: str, image_size: int | None, device: str) -> None:
        self.model, self.processor = pretrained(self.model_class, name, "AutoProcessor")
        self.encoders = self.model.base_model
        self.longest = self.model.config.text_config.max_position_embeddings  # in tokens
        vision = self.model.config.vision_config
        self.side = (
            max(1, (image_size or vision.image_size) // vision.patch_size) * vision.patch_size
        )
        self.identity: dict[str, Any] = {
            "name": "vision-language",
            "weights_sha256": weights_hash(self.model),
            "image_size": self.side,
        }
        self.model.to(device)
        self.channels = (self._encode(["a"]).shape[1],) * 2

    @torch.inference_mode()
    def __call__(self, photo: PIL.Image.Image, xywh: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with _fast_products():
            vectors = F.normalize(self.region_vectors(photo, xywh)).float().cpu().numpy()
        return vectors[:, None], vectors[:, None]

    def region_vectors(self, photo: PIL.Image.Image, xywh: np.ndarray) -> Tensor:
        """The image encoder sees each box by itself, stretched to a square."""
        boxes = crop_corners(xywh)
        vectors, is_resized = [], self.side != self.model.config.vision_config.image_size
        for start in range(0, len(boxes), CROPS_AT_ONCE):
            crops = self._pixels([photo.crop(box) for box in boxes[start : start + CROPS_AT_ONCE]])
            output = self.model.get_image_features(crops, interpolate_pos_encoding=is_resized)
            vectors.append(output.pooler_output)
        return torch.cat(vectors)

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        """In shape (texts, channels), and in half precision as the regions' are stored."""
        vectors = np.zeros((len(texts), self.channels[0]), np.float16)
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            rows = slice(start, start + TEXTS_AT_ONCE)
            vectors[rows] = self._encode(texts[rows])
        return vectors

    def count_cut(self, texts: Sequence[str]) -> int:
        """How many of the texts are longer than the text encoder reads."""
        return sum(len(ids) > self.longest for ids in self._tokens(texts).input_ids)

    def _tokens(self, texts: Sequence[str], **options: Any) -> Any:
        """All these models were trained on lower case, but SigLIP 2's tokenizer does not lower."""
        return self.processor.tokenizer([text.lower() for text in texts], **options)

    @torch.inference_mode()
    def _encode(self, texts: Sequence[str]) -> np.ndarray:
        options = {"padding": self.padding, "truncation": True, "max_length": self.longest}
        tokens = self._tokens(texts, return_tensors="pt", **options)
        output = self.encoders.get_text_features(**tokens.to(self.model.device))
        return F.normalize(output.pooler_output).float().cpu().numpy()

    def _pixels(self, images: list[PIL.Image.Image]) -> Tensor:
        squares = [image.resize((self.side, self.side)) for image in images]
        options = {"do_resize": False, "do_center_crop": False, "return_tensors": "pt"}
        return self.processor.image_processor(squares, **options).pixel_values.to(self.model.device)


class OwlVit(VisionLanguageModel):
    """OWL-ViT (Minderer et al., 2022) sees the image once. Each patch gives a box and a vector."""

    kind, model_class, padding = "owl-vit", "OwlViTForObjectDetection", "longest"

    def region_vectors(self, photo: PIL.Image.Image, xywh: np.ndarray) -> Tensor:
        """v = Σ_p softmax_p(IoU(the region, p's box) / T) · v_p, over the patches p."""
        grid, _ = self.model.image_embedder(self._pixels([photo]), interpolate_pos_encoding=True)
        patches = grid.flatten(1, 2)
        [boxes] = self.model.box_predictor(patches, grid, interpolate_pos_encoding=True).cpu()
        _, [vectors] = self.model.class_predictor(patches)
        boxes[:, :2] -= boxes[:, 2:] / 2  # from the centre to the corner
        overlaps = iou(xywh[:, None], boxes.numpy() * np.tile(photo.size, 2))
        weights = vectors.new_tensor(overlaps / IOU_TEMPERATURE).softmax(dim=1)
        return weights @ F.normalize(vectors)


def vision_language_model(name: str, image_size: int | None, device: str) -> VisionLanguageModel:
    """`name` is on huggingface.co, or a folder. `image_size` None takes the model's usual one."""
    if model_type(name, VISION_LANGUAGE_TYPES) == "owlvit":
        return OwlVit(name, image_size or OWL_VIT_SIDE, device)
    return VisionLanguageModel(name, image_size, device)


@kept_while_unchanged
def loaded_once(name: str) -> VisionLanguageModel:
    """For typed words and single photographs, which should not wait for the weights each time."""
    return vision_language_model(name, None, "cpu")


def default_vision_model() -> str:
    """The model behind `vision=True`."""
    return os.environ.get("CREC_LAB_VISION") or str(prepared("vision") or OWL_VIT)


@contextmanager
def _fast_products() -> Iterator[None]:
    """torch multiplies matrices in bfloat16 where the processor is faster so."""
    products = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, products.fp32_precision = products.fp32_precision, "bf16"
    try:
        yield
    finally:
        products.fp32_precision = before
