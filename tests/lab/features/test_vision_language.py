"""Vision-language features: small random models for the plumbing, and OWL-ViT and SigLIP."""

import json
import pickle
import shutil
import string
from functools import partial
from unittest.mock import patch

import numpy as np
import PIL.Image
import PIL.ImageDraw
import pytest
import torch
import torch.nn.functional as F
from matplotlib.text import Text

import crec_lab
from crec_lab import InputError
from crec_lab.cli import main
from crec_lab.lab.datasets.photos import find_photo
from crec_lab.lab.features import make_extractor, text_store
from crec_lab.lab.features.feature_options import FeatureOptions
from crec_lab.lab.features.on_demand import OnDemand
from crec_lab.lab.features.vision_language import (
    OWL_VIT,
    VisionLanguageModel,
    default_vision_model,
    loaded_once,
)
from crec_lab.lab.support.digests import benchmark_digest
from tests.lab.features.test_transformers import or_skip
from tests.lab.views.test_ground import boxes_of
from tests.support import QUICK

transformers = pytest.importorskip("transformers")
box_iou = pytest.importorskip("torchvision.ops").box_iou
SIGLIP = "google/siglip-base-patch16-224"
DISCS = {"red": (20, 130, 150, 150), "green": (220, 20, 150, 150), "blue": (420, 200, 150, 150)}


def save_small_model(folder, kind):
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {t: n for n, t in enumerate([*letters, "<|startoftext|>", "<|endoftext|>"])}
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    sizes |= {"num_hidden_layers": 1}
    ends = {"bos_token_id": len(letters), "eos_token_id": len(letters) + 1}
    config = getattr(transformers, f"{kind}Config")(
        text_config=sizes | ends | {"vocab_size": len(vocabulary), "max_position_embeddings": 24},
        vision_config=sizes | {"image_size": 32, "patch_size": 16},
        projection_dim=8,
    )
    torch.manual_seed(0)
    model = transformers.OwlViTForObjectDetection if kind == "OwlViT" else transformers.CLIPModel
    model(config).save_pretrained(folder)
    images = getattr(transformers, f"{kind}ImageProcessor")()
    words = transformers.CLIPTokenizer(vocab=vocabulary, merges=[])
    getattr(transformers, f"{kind}Processor")(images, words).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module", params=["CLIP", "OwlViT"])
def small(request, tmp_path_factory):
    return save_small_model(tmp_path_factory.mktemp("model"), request.param)


def load(benchmark, features):
    return crec_lab.load_benchmark(**benchmark.source | {"features": features, "image_size": 32})


def discs():
    photo = PIL.Image.new("RGB", (600, 380), "white")
    for colour, (x, y, width, height) in DISCS.items():
        PIL.ImageDraw.Draw(photo).ellipse((x, y, x + width, y + height), colour)
    return photo


@pytest.mark.parametrize("labels", ["", "labels+"])
def test_ground_gives_the_scores_of_evaluation(benchmark, small, labels):
    seeing = load(benchmark, f"{labels}hf:{small}")
    run = crec_lab.run("finetune", seeing, backbone="aligned", **QUICK)
    for _, row in crec_lab.answers_table(run)[::25].iterrows():
        image = seeing.dataset.examples[row.id].image
        path = find_photo(seeing.dataset, seeing.dataset.images[image])
        for vision in (False, True):  # the model has the match already
            found = boxes_of(seeing.dataset, image)
            answer = crec_lab.ground(run, path, row.expression, found, vision=vision)
            assert answer.scores == pytest.approx(row.scores, abs=0.02)


def test_the_explorers_know_which_models_have_the_match(benchmark, small):
    seeing = load(benchmark, f"hf:{small}")
    run = crec_lab.run("finetune", seeing, backbone="aligned", **QUICK)
    explorer = crec_lab.explore_grounding([run, crec_lab.run("closed-form", seeing, **QUICK)])
    explorer.controls["where"].value = "any example"
    explorer.controls["expression"].value = "left baguette"
    assert explorer.figure and "Only the pretrained match reads: baguette" in explorer.caption.value
    explorer.controls["view"].value = "Why"
    shown = " ".join(text.get_text() for text in explorer.figure.findobj(Text))
    assert "“match” is the pretrained" in shown
    assert all(", match " in row.get_text() for row in explorer.figure.axes[1].get_yticklabels())
    explorer = crec_lab.explore_photograph(run, expression="baguette")
    assert explorer.controls["vision"].layout.display == "none"
    assert "Only the pretrained match reads: baguette" in explorer.caption.value


def test_stored_features_open_without_their_model(benchmark, small):
    first = load(benchmark, f"hf:{small}")
    with patch.object(VisionLanguageModel, "__init__", side_effect=AssertionError):
        again = load(benchmark, f"hf:{small}")
    assert benchmark_digest(again) == benchmark_digest(first) and again.caveats == first.caveats


def test_the_kind_of_features_comes_from_the_model_and_not_from_its_folder(
    benchmark, small, tmp_path
):
    kinds = {
        load(benchmark, f"hf:{shutil.copytree(small, tmp_path / name)}").feature_kind
        for name in ("owlvit", "vision")
    }
    is_owl = "owlvit" in (small / "config.json").read_text()
    assert kinds == {"owl-vit" if is_owl else "vision-language"}


def test_a_changed_tokenizer_gives_new_vectors(benchmark, small, tmp_path):
    folder = shutil.copytree(small, tmp_path / "model")
    before = load(benchmark, f"hf:{folder}")
    typed = before.encode_texts(["a"])
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    words = tokenizer["model"]["vocab"]
    words["a</w>"], words["e</w>"] = words["e</w>"], words["a</w>"]
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    after = load(benchmark, f"hf:{folder}")
    assert np.array_equal(after.encode_texts(["e"]), typed)
    assert not np.array_equal(*(b.encode_texts(benchmark.texts) for b in (before, after)))
    with pytest.raises(InputError, match="have changed. Load the benchmark again"):
        before.encode_texts(["new words"])


def test_a_prepared_folder_serves_the_vision_model(small, tmp_path, monkeypatch):
    monkeypatch.setattr("crec_lab.course.prepare.solutions", list)
    monkeypatch.setenv("CREC_LAB_VISION", str(small))
    main(["prepare", str(tmp_path / "lab"), "--vision"])
    monkeypatch.delenv("CREC_LAB_VISION")
    monkeypatch.setenv("CREC_LAB_PREPARED", str(tmp_path / "lab"))
    assert default_vision_model() == str(tmp_path / "lab/vision")
    copy, original = loaded_once(default_vision_model()), loaded_once(str(small))
    assert (copy.text_vectors(["red"]) == original.text_vectors(["red"])).all()


def test_each_text_is_encoded_once_also_after_a_kill(benchmark, small, tmp_path, monkeypatch):
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path))
    monkeypatch.setattr(text_store, "TEXTS_IN_A_FILE", 10)
    model, encoded = loaded_once(str(small)), []
    expected = model.text_vectors(benchmark.texts)
    extractor = OnDemand(FeatureOptions(f"hf:{small}"))

    def encode(self, texts, original=VisionLanguageModel.text_vectors):
        if len(encoded) == 20 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            raise KeyboardInterrupt
        encoded.extend(texts)
        return original(self, texts)

    monkeypatch.setattr(VisionLanguageModel, "text_vectors", encode)
    with pytest.raises(KeyboardInterrupt):
        text_store.TextStore(benchmark.texts, extractor)
    for _ in range(2):
        store = pickle.loads(pickle.dumps(text_store.TextStore(benchmark.texts, extractor)))
        assert store(benchmark.texts) == pytest.approx(expected, abs=2e-3)
    assert sorted(encoded) == sorted(set(benchmark.texts))
    assert not store([""]).any() and store([]).shape == (0, 8)
    assert np.array_equal(store(["", "new words"])[1:], model.text_vectors(["new words"]))

    [folder] = tmp_path.glob("features/texts-*")
    (folder / "10.npy").write_bytes(b"\x93NUMPY")
    for suffix in ("npy", "json"):
        shutil.copy(folder / f"0.{suffix}", folder / f"20.{suffix}")
    store = text_store.TextStore(benchmark.texts, extractor)
    assert store(benchmark.texts) == pytest.approx(expected, abs=2e-3)


def test_a_model_without_its_tokenizer_is_refused(small, tmp_path):
    shutil.copytree(small, tmp_path / "copy", ignore=shutil.ignore_patterns("tokenizer.json"))
    with pytest.raises(InputError, match="Cannot load .*copy"):
        make_extractor(f"hf:{tmp_path / 'copy'}", None, 2, None, "cpu")


def test_vision_adds_twice_the_cosine_to_a_run_on_labels(
    tiny, small, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("CREC_LAB_VISION", str(small))
    run, photo = crec_lab.run("joint", tiny, **QUICK), discs()
    boxes = [(*box, name) for box, name in zip(DISCS.values(), ["dog", "cat", "dog"], strict=True)]
    blind, seeing = (crec_lab.ground(run, photo, "red one", boxes, vision=v) for v in (False, True))
    model = loaded_once(str(small))
    regions, _ = model(photo, np.array([*DISCS.values()]))
    expected = 2 * regions[:, 0] @ model.text_vectors(["red one"])[0]
    assert seeing.scores - blind.scores == pytest.approx(expected, abs=0.02)
    with patch.object(type(model), "region_vectors", side_effect=AssertionError):
        crec_lab.ground(run, photo, "other words", boxes, vision=True)  # the pixels are known

    explorer = crec_lab.explore_photograph(run, photo, "red one", boxes=boxes)
    assert "does not know: red" in explorer.caption.value
    shown = " ".join(text.get_text() for text in explorer.figure.findobj(Text))
    assert "cannot see colours" in shown and f"S {blind.scores.max():.2f}" in shown
    explorer.controls["vision"].value = True
    assert "Only the pretrained match reads: red" in explorer.caption.value
    assert any("hides forgetting" in text.get_text() for text in explorer.figure.texts)

    photo.save(tmp_path / "discs.png")
    found = [("dog", list(box), 0.9) for box in DISCS.values()]
    with patch("crec_lab.lab.analysis.grounder.detect", return_value=found):
        arguments = [run.folder, tmp_path / "discs.png", "red one", "--out", tmp_path / "a.png"]
        main(["ground", *map(str, arguments), "--vision"])
    assert "Only the pretrained match reads: red" in capsys.readouterr().out


@pytest.mark.parametrize("name", [OWL_VIT, SIGLIP])
def test_a_pretrained_model_finds_each_colour(name):
    model = or_skip(lambda: make_extractor(f"hf:{name}", None, 2, None, "cpu"))
    regions, _ = model(discs(), np.array([*DISCS.values()]))
    texts = [f"the {colour} circle" for colour in DISCS]
    words = model.text_vectors([*texts, "a much longer text " * 30])[:3]
    assert (words @ regions[:, 0].T).argmax(axis=1).tolist() == [0, 1, 2]
    assert torch.get_float32_matmul_precision() == "highest"

    # Against transformers' own way through the model.
    x, y, width, height = DISCS["red"]
    if name == SIGLIP:
        crop = discs().crop((x, y, x + width, y + height))
        inputs = model.processor(crop, texts, padding="max_length", return_tensors="pt")
        output = model.model(**inputs)
        their_words, their_region = output.text_embeds, output.image_embeds[0]
    else:
        inputs = model.processor(discs(), texts, return_tensors="pt")
        inputs["pixel_values"] = model.processor(
            discs(), size={"height": 384, "width": 384}, return_tensors="pt"
        ).pixel_values
        output = model.model(**inputs, interpolate_pos_encoding=True)
        [found] = model.processor.post_process_grounded_object_detection(output, -1, [(380, 600)])
        [overlaps] = box_iou(torch.tensor([[x, y, x + width, y + height]]), found["boxes"])
        their_words = output.text_embeds[0]
        their_region = F.normalize((10 * overlaps).exp()[None] @ output.class_embeds[0])[0]
    assert words == pytest.approx(their_words.detach().numpy(), abs=2e-3)
    agreement = regions[:, 0] @ their_region.detach().numpy()
    assert agreement.argmax() == 0 and agreement[0] > 0.99


@pytest.mark.parametrize("kind", ["Owlv2", "Siglip2", "Blip", "ResNet"])
def test_other_kinds_of_model_are_refused_without_their_weights(tmp_path, kind):
    getattr(transformers, f"{kind}Config")().save_pretrained(tmp_path)
    with pytest.raises(
        InputError, match=f"type {kind.lower()}. .*owlvit, clip, siglip, vit, dinov2"
    ):
        make_extractor(f"hf:{tmp_path}", None, 2, None, "cpu")


def test_a_tokenizer_that_keeps_capitals_gets_none(small):
    model = make_extractor(f"hf:{small}", None, 2, None, "cpu")
    with patch.object(model.processor, "tokenizer", wraps=model.processor.tokenizer) as tokenizer:
        model.text_vectors(["Red Dog"])
    assert tokenizer.call_args.args[0] == ["red dog"]


def test_the_result_says_how_many_expressions_are_cut(benchmark, small):
    texts = benchmark.dataset.texts()
    cut = sum(
        len(text.replace(" ", "")) > 22 for text in texts
    )  # a token is a letter; two mark the ends
    assert 0 < cut < len(texts)
    assert f"cuts {cut} of the {len(texts)} exp" in " ".join(load(benchmark, f"hf:{small}").caveats)


def test_the_callers_precision_changes_no_vector(benchmark, small, tmp_path, monkeypatch, request):
    usual = benchmark_digest(load(benchmark, f"hf:{small}"))
    monkeypatch.setenv("CREC_LAB_CACHE", str(tmp_path))
    products = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, products, "fp32_precision", products.fp32_precision))
    products.fp32_precision = "tf32"
    with torch.autocast("cpu"):
        assert benchmark_digest(load(benchmark, f"hf:{small}")) == usual
