"""Writes DETR's detections in a dataset's val and test images as a COCO results file.

Needs `pip install transformers`. Usage: python -m benchmarks.detr_detections DATA OUT.json
"""

import json
import sys
from pathlib import Path

import torch
from tqdm import tqdm
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import crec_lab
from crec_lab.data.photos import open_photo

MODEL = "facebook/detr-resnet-50"
SIZE = {"shortest_edge": 384, "longest_edge": 640}  # half of DETR's own, to suit a CPU

data, out = sys.argv[1:]
dataset = crec_lab.load_dataset(data)
categories = {category.id for category in dataset.categories}
processor = AutoImageProcessor.from_pretrained(MODEL, size=SIZE)
model = AutoModelForObjectDetection.from_pretrained(MODEL).eval()
records = []
for position in tqdm(sorted({e.image for e in dataset.examples if e.split != "train"})):
    image = dataset.images[position]
    with torch.inference_mode():
        output = model(**processor(open_photo(dataset, image), return_tensors="pt"))
    [found] = processor.post_process_object_detection(output, 0.05, [(image.height, image.width)])
    for label, corners, score in zip(
        *(found[key].tolist() for key in ("labels", "boxes", "scores")), strict=True
    ):
        x, y, right, bottom = corners
        box = [x, y, right - x, bottom - y]
        if label in categories:
            records.append(
                {"image_id": image.id, "category_id": label, "bbox": box, "score": score}
            )
Path(out).write_text(json.dumps(records))
