"""What a reader must know of the data to judge a result. It stands beside each one."""

from collections.abc import Iterator

import numpy as np

from crec_lab.data.boxes import overhang
from crec_lab.data.dataset import Dataset
from crec_lab.data.vocabulary import PAD, UNKNOWN, Vocabulary

OFFICIAL_TRAINING_EXPRESSIONS = {"refcoco": 120_624, "refcoco+": 120_191, "refcocog": 80_512}
ONE_TASK = "The classes form one task, so nothing can be forgotten. Name several with --tasks."
SAMPLE = 2_000  # expressions


def data_caveats(dataset: Dataset, vocabulary: Vocabulary) -> Iterator[str]:
    training = [example.text for example in dataset.examples if example.split == "train"]
    if len(training) < (official := OFFICIAL_TRAINING_EXPRESSIONS.get(dataset.name, 0)):
        yield f"Partial data: {len(training):,} of the official {official:,} training expressions."

    images = np.array([example.image for example in dataset.examples])
    if (alone := (dataset.objects.count_in(images) == 1).mean()) > 0.1:
        yield (
            f"For {alone:.0%} of the expressions the image has one object, so there is nothing "
            "to choose from. Annotate the other objects too."
        )

    sizes = np.array([(image.width, image.height) for image in dataset.images])
    if (beyond := overhang(dataset.objects.xywh, sizes[dataset.objects.image]) > 0.1).any():
        yield (
            f"{beyond.sum()} of {len(beyond)} boxes reach well beyond their images. Check that "
            "each is [left, top, width, height], at the annotated size."
        )

    tokens = vocabulary.encode(training[:: len(training) // SAMPLE + 1])
    if (unknown := (tokens[tokens != PAD] == UNKNOWN).mean()) > 0.25:
        yield (
            f"{unknown:.0%} of the training words are too rare for the vocabulary. "
            "Lower --min-word-count."
        )
