"""Expressions in any script, and in any encoding."""

import json
import re
from dataclasses import replace

import pytest

import crec_lab
from crec_lab import InputError, course
from crec_lab.data import vocabulary
from crec_lab.data.vocabulary import Vocabulary, tokenize
from crec_lab.lab.runs.rebuilding import benchmark_of
from tests.support import QUICK, write_pets

HINDI = "बायाँ कुत्ता", "दायाँ कुत्ता"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("左边的狗。", "左 边 的 狗"),
        ("左のネコ", "左 の ネコ"),
        ("2号Dog", "2 号 dog"),
        ("หมาซ้าย", "ห ม า ซ้ า ย"),
        ("बायाँ कुत्ता।", "बायाँ कुत्ता"),
        ("الكَلْب الأيسر", "الكَلْب الأيسر"),
        ("왼쪽 개", "왼쪽 개"),
        ("gibson ´ ❤️", "gibson"),
        ("Cafe\u0301's 3.5", "café s 3 5"),
    ],
)
def test_words_are_cut_at_unicodes_boundaries(text, words):
    assert tokenize(text) == words.split()


def test_the_tokens_of_real_expressions_are_the_plain_rules(real_data):
    for name in ("refcoco", "refcocog"):
        dataset = crec_lab.load_dataset(real_data / "annotations", dataset=name)
        assert all(tokenize(e.text) == tokenize(e.text, False) for e in dataset.examples)
        assert vocabulary.tokens_to_keep(dataset) == (20 if name == "refcocog" else 10)


@pytest.mark.parametrize(
    "words",
    [
        ("一只坐在照片里面那棵树的左边的狗", "一只坐在照片里面那棵树的右边的狗"),
        ("หมาตัวที่นั่งอยู่ทางซ้าย", "หมาตัวที่นั่งอยู่ทางขวา"),
        ("कुत्ता बाल", "कुत्ता बिल"),  # they differ only in a vowel's mark
    ],
)
def test_left_is_learned(tmp_path, words):
    benchmark = crec_lab.load_benchmark(**write_pets(tmp_path, words=words))
    assert crec_lab.run("joint", benchmark, epochs=60).metrics()["LA"] == 100


def test_a_run_of_format_1_keeps_its_own_way_of_cutting_words(tmp_path):
    now = crec_lab.load_benchmark(**write_pets(tmp_path, words=HINDI))
    pieces = sorted({"dog", "cat", *re.findall(r"\w+", " ".join(HINDI))})
    then = replace(now, vocabulary=Vocabulary(("<pad>", "<unk>", *pieces), 10, any_script=False))
    record = crec_lab.run("finetune", then, folder=tmp_path, **QUICK).folder / "run.json"
    saved = json.loads(record.read_bytes())
    del saved["data"]["vocabulary"]["any_script"], saved["data"]["content"], saved["trained_at"]
    record.write_text(json.dumps(saved | {"format_version": 1}))
    [run] = crec_lab.load_runs(tmp_path)
    for given in (None, now):
        assert (benchmark_of(run, given).tokens == then.tokens).all()
    with pytest.raises(InputError, match="another vocabulary"):
        course.answers(run.model(), now)


@pytest.mark.parametrize(
    ("words", "regional"),
    [
        (("左边的狗", "右边的狗"), "gbk"),
        (("左邊的狗", "右邊的狗"), "big5"),
        (("左の犬", "右の犬"), "cp932"),
        (("왼쪽 개", "오른쪽 개"), "cp949"),
        (("левая собака", "правая собака"), "cp1251"),
        (("αριστερός σκύλος", "δεξιός σκύλος"), "cp1253"),
        (("mały żółty pies", "duży pies"), "cp1250"),
        (("le café à gauche", "à droite"), "mac_roman"),
    ],
)
def test_a_regional_encoding_is_refused_and_unicode_is_read(tmp_path, words, regional):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-32"):
        dataset = crec_lab.load_benchmark(**write_pets(tmp_path, None, words, encoding)).dataset
        assert {example.text for example in dataset.examples} == set(words)
    with pytest.raises(InputError, match="said.csv .* CSV UTF-8"):
        crec_lab.load_benchmark(**write_pets(tmp_path, None, words, regional))


def test_western_text_is_read_from_windows_1252(tmp_path):
    words = "«\xa0Été\xa0» à gauche… ¿cuál?", "o cão da direção größer “é”"
    dataset = crec_lab.load_benchmark(**write_pets(tmp_path, None, words, "cp1252")).dataset
    assert {e.text for e in dataset.examples} == {" ".join(text.split()) for text in words}
