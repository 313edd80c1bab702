import pytest
from torch import nn

from crec_lab import InputError, load_dataset
from crec_lab.data.vocabulary import Vocabulary
from crec_lab.lab.datasets.attributes import describing_words, find_attributes
from crec_lab.lab.word_vectors import load_word_vectors
from tests.support import tiny_annotations, write_refer


def test_vocabulary_has_frequent_training_words_and_category_names(tmp_path):
    vocabulary = Vocabulary.of(load_dataset(write_refer(tmp_path, *tiny_annotations())), 2, 3)
    assert vocabulary.words == ("<pad>", "<unk>", "dog", "man", "person")
    texts = ["Man, DOG!", "zebra", "...", "man " * 60]
    assert vocabulary.encode(texts).tolist() == [[3, 2, 0], [1, 0, 0], [1, 0, 0], [3, 3, 3]]


def test_describing_words_stop_at_the_next_object():
    assert describing_words("the tall old man in red by the blue car") == {"old", "man", "red"}
    assert describing_words("left dog near red car") == {"dog"}


def test_attribute_labels_and_weights_by_hand(tmp_path):
    instances, refs = tiny_annotations()
    refs[1].update(split="train", sentences=[{"sent_id": 99, "sent": "man person"}])
    attributes = find_attributes(load_dataset(write_refer(tmp_path, instances, refs)))
    assert attributes.words == ["man", "red"]
    assert attributes.weights == pytest.approx([1, 10])
    # A ref's expressions share their labels, and val and test have none.
    assert attributes.labels.tolist() == [[1, 1], [1, 1], [1, 0], [0, 0], [0, 0]]


def test_word_vectors_fill_the_last_columns_of_known_words(tmp_path):
    (file := tmp_path / "glove.txt").write_bytes(b"\xef\xbb\xbfdog 1 2\r\ncat 3 4\r\n\r\n")
    embedding = nn.Embedding(2, 3)
    expected = embedding.weight.tolist()
    expected[1][1:] = [1, 2]
    load_word_vectors(embedding, {"man": 0, "dog": 1}, str(file))
    assert embedding.weight.tolist() == expected
    with pytest.raises(InputError, match="Raise the width"):
        load_word_vectors(nn.Embedding(2, 1), {"dog": 1}, str(file))
    with pytest.raises(InputError, match="none of the vocabulary"):
        load_word_vectors(embedding, {"man": 0}, str(file))
