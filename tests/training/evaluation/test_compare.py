import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from doorstep_training.evaluation.answers import Answers
from doorstep_training.evaluation.compare import compare
from doorstep_training.evaluation.tables import conclusion
from doorstep_training.history import History
from doorstep_training.sample import sample_history

ROWS = 4000
CHANCE = np.random.default_rng(0).beta(1, 9, ROWS)
LOST = np.random.default_rng(1).random(ROWS) < CHANCE
TEST = History.of(["a"] * ROWS, lat=np.zeros(ROWS), lon=np.zeros(ROWS), labels={"lost": LOST})
FIGURES = tuple({"bundle": name, "completion": None} for name in ("aaa", "bbb"))


def answers(scores=CHANCE, **changes):
    at_the_door = np.zeros((ROWS, 2))
    records = [{"risk": {"scores": {"lost": score}}} for score in scores]
    verdicts = np.full(ROWS, "accept", object)
    columns = verdicts, verdicts, at_the_door, at_the_door, np.full(ROWS, 20), at_the_door, None
    return replace(Answers(["lost"], records, *columns, np.zeros(ROWS, bool)), **changes)


def changed(new, test=TEST):
    comparison = compare(test, answers(), new, FIGURES)
    checks = {each["measure"]: each["change"] for each in comparison["checks"]}
    return comparison["safe_to_ship"], {name: to for name, to in checks.items() if to != "same"}


def test_a_little_noise_is_no_change():
    noise = np.random.default_rng(2).uniform(0.97, 1.03, ROWS)
    assert changed(answers(CHANCE * noise)) == (True, {})


def test_scores_that_rank_worse_are_not_safe():
    shuffled = answers(np.random.default_rng(2).permutation(CHANCE))
    assert changed(shuffled) == (False, {"lost: ROC-AUC": "worse"})
    comparison = compare(TEST, shuffled, answers(), FIGURES)
    (check,) = (each for each in comparison["checks"] if each["change"] == "better")
    assert check["new"] == pytest.approx(roc_auc_score(LOST, CHANCE))
    assert comparison["safe_to_ship"]


def test_scores_at_the_wrong_level_are_not_safe():
    assert changed(answers(CHANCE / 2)) == (False, {"lost: mean score over rate": "worse"})


def test_a_lost_label_or_more_questions_are_not_safe():
    assert changed(answers(labels=[])) == (False, {"lost: is scored": "worse"})
    verdict = np.where(np.arange(ROWS) % 10, "accept", "confirm")
    assert changed(answers(verdict=verdict)) == (False, {"confirm or fix": "worse"})


def test_points_that_moved_are_not_safe():
    point = np.zeros((ROWS, 2))
    point[:200, 0] = 0.01
    worse = dict.fromkeys(["within 100 m", "within 500 m", "accepted but far off"], "worse")
    assert changed(answers(point=point)) == (False, worse)


def test_with_no_truth_it_cannot_tell_and_says_what_was_missing():
    comparison = compare(History.of(["a"] * ROWS), answers(), answers(), FIGURES)
    assert comparison["safe_to_ship"] is None
    text = conclusion({"comparison": comparison})
    assert text.startswith("Cannot tell")
    for part in ("geocoding", "risk of lost", "completion"):
        assert f"Not measured: {part}" in text


def test_rows_that_a_bundle_was_trained_on_prove_nothing():
    assert changed(answers(was_learned=np.ones(ROWS, bool))) == (None, {})
    learned = np.arange(ROWS) < 2000
    memorised = answers(np.where(learned, 0.01 + LOST * 0.9, CHANCE), was_learned=learned)
    assert changed(memorised) == (True, {})


def test_the_command_compares_two_bundles(doorstep, bundle_dir, tmp_path):
    test = sample_history(60, seed=7)
    rows = zip(test.address, test.lat, test.lon, strict=True)
    lines = [json.dumps({"address": text, "lat": lat, "lon": lon}) for text, lat, lon in rows]
    (tmp_path / "test.jsonl").write_text("\n".join(lines))
    elsewhere = Path(__file__).parents[2] / "formats" / "bundle-1"
    flags = "--fail-unless-safe", "--skip", "completion", "--report", "report.html"
    done = doorstep(
        "evaluate", "test.jsonl", "--bundle", bundle_dir, "--bundle", elsewhere, *flags, check=False
    )
    assert done.returncode == 1
    assert "Not safe to ship" in done.stdout
    assert "within 100 m" in (tmp_path / "report.html").read_text(encoding="utf-8")
