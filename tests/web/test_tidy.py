from types import SimpleNamespace

import pytest

from doorstep.address import Cleaner
from doorstep.address.lexicon import save_lexicons
from doorstep.web.tidy import Tidier
from doorstep_training.cleaning.learn import learn_lexicons
from doorstep_training.completion import CompletionSettings
from tests.invented_places import ASHBY, DOORS, completer_of

TOWN = "Towson, MD 21204"
STREETS = ("Charmuth Rd", "Maryland Ave", "Bellona Ave", "Bellona Ln")
HISTORY = [f"{number} {street}, {TOWN}" for street in STREETS for number in range(1702, 1760, 4)]


def tidier_of(history, out, min_doors=1):
    lexicons, _ = learn_lexicons(dict.fromkeys(history, 1))
    save_lexicons(lexicons, out / "address")
    doors = [(address, ASHBY) for address in Cleaner(lexicons).clean(history)]
    settings = CompletionSettings(network=False, min_doors=min_doors)
    return Tidier.of(out, completer_of(doors, out, settings).places)


@pytest.mark.parametrize(
    ("kind", "component", "typed", "known", "is_made"),
    [
        ("spelling", "street", "chermuth", "Charmuth", True),
        ("spacing", "street", "charteroak", "Charter Oak", True),
        ("format", "unit", "apartment", "Apt", True),
        ("spelling", "locality", "Qadera", "Qadira", False),
        ("format", "building", "Q.", "Qadira", False),
        ("spelling", "care_of", "Charels", "Charles", False),
        ("inferred", "city", "21001", "Ashby 21001", False),
    ],
)
def test_only_changes_toward_public_words_are_made(
    tmp_path, kind, component, typed, known, is_made
):
    correction = {"kind": kind, "component": component, "from": typed, "to": known}
    cleaner = SimpleNamespace(clean=lambda _: [SimpleNamespace(corrections=[correction])])
    tidied = Tidier(cleaner, completer_of(DOORS, tmp_path).places).tidy(f"12 {typed}, MD")
    assert tidied == {
        "address": f"12 {known if is_made else typed}, MD",
        "corrections": [correction] if is_made else [],
    }


def test_a_customers_door_is_tidied_like_the_one_next_to_it(tmp_path):
    tidier = tidier_of(HISTORY, tmp_path)
    for typed, tidied in {
        "Charmuth Street, Towson, MD 21204": "Charmuth St, Towson, MD 21204",
        "Charmuth Terrace, Towsen, MD": "Charmuth Ter, Towsen, MD",
        "Chermuth Road, Towsen, MD": "Charmuth Rd, Towson, MD",
    }.items():
        for number in (1706, 1707):
            assert tidier.tidy(f"{number} {typed}")["address"] == f"{number} {tidied}"


def test_a_street_that_is_withheld_is_tidied_like_one_that_the_history_lacks(tmp_path):
    typed = "9519 Charmuth Circle, Towsen, MD"
    for name, more in (("with", [f"9519 Charmuth Cir, {TOWN}"]), ("without", [])):
        tidier = tidier_of(HISTORY + more, tmp_path / name, min_doors=2)
        assert tidier.tidy(typed)["address"] == "9519 Charmuth Cir, Towsen, MD"


def test_the_cleaner_behind_tidying_knows_no_private_word(tmp_path):
    history = [f"{n}, Qadira Nivas, Temple Road, Jayanagar, Bangalore 560011" for n in range(1, 9)]
    tidier = tidier_of(history, tmp_path)
    whole, public = Cleaner.load(tmp_path / "address"), tidier._cleaner
    for word, is_public in (("qadira", False), ("jayanagar", True), ("560011", True)):
        assert word in whole.readers["IN"].vocabulary
        assert (word in public.readers["IN"].vocabulary) == is_public


@pytest.mark.parametrize(
    ("typed", "tidied"),
    [
        ("12 Maryland Ave, Towson, Maryland", "12 Maryland Ave, Towson, MD"),
        ("12 New York Ave, New York, New York 10001", "12 New York Ave, New York, NY 10001"),
        ("Court House, 12 Elm Court, Towson MD", "Court House, 12 Elm Ct, Towson MD"),
        ("Chermuth Lee, 1706 Chermuth Rd, Towson", "Chermuth Lee, 1706 Charmuth Rd, Towson"),
        ("Towson Maryland 21204 12 Maryland Ave", "Towson Maryland 21204 12 Maryland Ave"),
    ],
)
def test_a_word_that_stands_twice_changes_only_where_it_should(tmp_path, typed, tidied):
    assert tidier_of(HISTORY, tmp_path).tidy(typed)["address"] == tidied
