import shutil
from dataclasses import replace

import numpy as np
import pytest

from doorstep import DoorstepError, Enricher
from doorstep.bundle import Bundle
from doorstep_training import train as training
from doorstep_training.geoground.objective import Objective
from doorstep_training.history import History
from doorstep_training.train import train
from tests.towns import QUICK, history_of, miss_m, town_doors, us_door

pytestmark = pytest.mark.slow

DOORS = town_doors()[:80]
HISTORY = history_of(DOORS, order_id=[f"o-{row}" for row in range(len(DOORS))])


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    out = tmp_path_factory.mktemp("first") / "bundle"
    train(HISTORY, out, QUICK)
    return out


def interrupt(*_, **__):
    raise KeyboardInterrupt


def test_an_interrupted_run_leaves_the_earlier_bundle_whole(first, tmp_path, monkeypatch):
    out = shutil.copytree(first, tmp_path / "bundle")
    monkeypatch.setattr(training, "learn_completion", interrupt)
    with pytest.raises(KeyboardInterrupt):
        train(HISTORY, out, replace(QUICK, seed=1))
    assert Bundle.open(out).id == Bundle.open(first).id


def test_a_resumed_run_skips_what_was_done_and_ends_the_same(first, tmp_path, monkeypatch):
    validate, rounds = Objective.validate, []

    def stop_in_the_third_round(*arguments):
        rounds.append(None)
        return interrupt() if len(rounds) == 3 else validate(*arguments)

    monkeypatch.setattr(Objective, "validate", stop_in_the_third_round)
    with pytest.raises(KeyboardInterrupt):
        train(HISTORY, tmp_path / "bundle", QUICK)
    monkeypatch.setattr(training, "learn_cleaner", interrupt)
    summary = train(HISTORY, tmp_path / "bundle", QUICK)
    assert summary["bundle"] == Bundle.open(first).id
    assert len(rounds) <= 13
    assert [path.name for path in tmp_path.iterdir()] == ["bundle"]


def test_an_update_adds_a_street_and_keeps_the_network(first, tmp_path, doorstep):
    new = [us_door(number, "Foxglove Ct") for number in (100, 110, 120)]
    rows = [f'n-{row},"{text}",{lat},{lon}' for row, (text, lat, lon) in enumerate(new)]
    again = 'o-0,"{}",{},{}'.format(*DOORS[0])
    (tmp_path / "new.csv").write_text("\n".join(["order_id,address,lat,lon", again, *rows]))
    assert Enricher(first).enrich(new[1][0])["verdict"] == "unverified"

    done = doorstep("train", "new.csv", "--update", first, "--out", "updated")
    assert f"Learned from {len(DOORS) + 3} deliveries" in done.stdout, done.stderr
    record = Enricher(tmp_path / "updated").enrich(new[1][0])
    assert (record["verdict"], miss_m(record, new[1]) < 1) == ("accept", True)
    weights = "models/geoground/weights.safetensors"
    assert (tmp_path / "updated" / weights).read_bytes() == (first / weights).read_bytes()


def test_one_address_with_no_point_and_no_label_still_makes_a_bundle(tmp_path):
    train(History.of(address=[DOORS[0][0]]), tmp_path / "bundle", QUICK)
    record = Enricher(tmp_path / "bundle").enrich(DOORS[0][0].lower())
    assert (record["standardized"], record["risk"]) == (DOORS[0][0], None)
    assert (record["verdict"], record["geocode"]["precision"]) == ("unverified", "postcode")


@pytest.mark.parametrize("is_bundle", [False, True])
@pytest.mark.parametrize("name", ["notes.txt", ".env"])
def test_a_folder_with_other_files_is_never_replaced(first, tmp_path, is_bundle, name):
    if is_bundle:
        shutil.copytree(first, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(DoorstepError, match=f"not a bundle|{name}"):
        train(HISTORY, tmp_path, QUICK)
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("geocode/calibration.json", "{}", "calibration.json fails its checksum"),
        ("gazetteer/doors.parquet", None, "doors.parquet is missing"),
        ("manifest.json", '{"format": 4}', "has format 4, and this release reads up to format 3"),
        ("manifest.json", "{", "damaged manifest.json"),
        ("manifest.json", None, "no bundle at"),
    ],
)
def test_a_damaged_bundle_is_refused_with_the_cause(first, tmp_path, name, content, message):
    path = shutil.copytree(first, tmp_path / "bundle") / name
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(DoorstepError, match=message):
        Bundle.open(tmp_path / "bundle")


def test_a_missing_bundle_is_one_line(doorstep):
    done = doorstep("explain", "1 Main St", "--bundle", "nowhere")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "no bundle at nowhere" in done.stderr


def test_an_update_loses_no_point_or_claim_and_takes_late_claims(tmp_path, doorstep):
    lost = [float(row < 10) for row in range(len(DOORS))]
    train(replace(HISTORY, labels={"lost": np.array(lost)}), tmp_path / "bundle", QUICK)
    rows = [f'o-0,"{DOORS[0][0]}"', f'o-1,"{us_door(555)[0]}"']
    (tmp_path / "new.csv").write_text("\n".join(["order_id,address", *rows]))
    (tmp_path / "late.csv").write_text("order_id,lost\no-50,1\n")
    (tmp_path / "doorstep.toml").write_text('labels = "lost"\noutcomes = "late.csv"')
    done = doorstep("train", "new.csv", "--update", "bundle", "--out", "bundle")
    assert done.returncode == 0, done.stderr
    kept = History.load(tmp_path / "bundle" / "history.parquet")
    assert (len(kept), kept.has_point.sum(), np.nansum(kept.labels["lost"])) == (81, 80, 11)


def test_many_doors_at_one_point_are_a_postcode_which_verifies_nothing(tmp_path):
    train(history_of([(door[0], 39.7, -89.6) for door in DOORS]), tmp_path / "bundle", QUICK)
    record = Enricher(tmp_path / "bundle").enrich(DOORS[0][0])
    assert (record["verdict"], record["geocode"]["precision"]) == ("unverified", "postcode")


def test_the_same_history_gives_the_same_bundle_in_every_process(tmp_path, doorstep):
    rows = [f'"{text}",{lat},{lon}' for text, lat, lon in town_doors()]
    (tmp_path / "history.csv").write_text("\n".join(["address,lat,lon", *rows]))
    ids = set()
    for seed in "123":  # It sets the order in which Python goes through a set of strings.
        arguments = "history.csv", "--no-networks", "--out", seed
        done = doorstep("train", *arguments, env={"PYTHONHASHSEED": seed})
        assert done.returncode == 0, done.stderr
        ids.add(Bundle.open(tmp_path / seed).id)
    assert len(ids) == 1
