"""What a reader must know of the data to judge a result. It stands beside each one."""

from collections.abc import Iterator

import numpy as np

from crec_lab.data.dataset import Dataset
from crec_lab.data.vocabulary import PAD, UNKNOWN, Vocabulary
from crec_lab.lab.datasets.box_formats import overhang

OFFICIAL_TRAINING_EXPRESSIONS = {"refcoco": 120_624, "refcoco+": 120_191, "refcocog": 80_512}
ONE_TASK = "The classes form one task, so nothing can be forgotten. Name several with --tasks."
SAMPLE = 2_000  # expressions
MOST_UNKNOWN = 0.25  # of the training words


def data_caveats(dataset: Dataset, vocabulary: Vocabulary) -> Iterator[str]:
    training = sum(example.split == "train" for example in dataset.examples)
    official = OFFICIAL_TRAINING_EXPRESSIONS.get(dataset.name, 0)
    if training < official:
        yield f"Partial data: {training:,} of the official {official:,} training expressions."

    images = np.array([example.image for example in dataset.examples])
    alone = (dataset.objects.count_in(images) == 1).mean()
    if alone > 0.1:
        yield (
            f"For {alone:.0%} of the expressions the image has one object, so there is nothing "
            "to choose from. Annotate the other objects too."
        )

    sizes = np.array([(image.width, image.height) for image in dataset.images])
    beyond = overhang(dataset.objects.xywh, sizes[dataset.objects.image]) > 0.1
    if beyond.any():
        yield (
            f"{beyond.sum()} of {len(beyond)} boxes reach well beyond their images. Check that "
            "each is [left, top, width, height], at the annotated size."
        )

    if (unknown := unknown_share(dataset, vocabulary)) > MOST_UNKNOWN:
        yield (
            f"{unknown:.0%} of the training words are too rare for the vocabulary. "
            "Lower --min-word-count."
        )


def unknown_share(dataset: Dataset, vocabulary: Vocabulary) -> float:
    """Of the words in a sample of the training split, the share that the vocabulary lacks."""
    training = [example.text for example in dataset.examples if example.split == "train"]
    tokens = vocabulary.encode(training[:: len(training) // SAMPLE + 1])
    return (tokens[tokens != PAD] == UNKNOWN).mean()
