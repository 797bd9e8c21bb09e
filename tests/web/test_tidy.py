from types import SimpleNamespace

import pytest

from doorstep.web.tidy import Tidier
from tests.invented_places import DOORS, completer_of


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
