import pytest

from doorstep_training.completion import CompletionSettings
from tests.invented_places import DOORS, completer_of, door, indian, learn, offered, street, texts


def test_no_unit_phone_building_or_house_number_is_offered_or_taught(tmp_path):
    learn(DOORS, tmp_path, CompletionSettings(), effort=0.05)
    stored = (
        str([known[:2] for known in offered(completer_of(DOORS))])
        + (tmp_path / "completion/pieces.json").read_text()
    ).lower()
    assert "gunhill" in stored
    assert [word for word in ("77q", "0142", "rao", "nivas", "9519") if word in stored] == []


@pytest.mark.parametrize(
    "mislabelled",
    [
        indian([8], locality="Qadira Zoheb, Koramangala"),
        indian([8], street="Qadira Zoheb 5th Cross", locality="Koramangala"),
        indian(range(9), locality="Qadira Nivas, Koramangala"),
        indian(range(9), locality="Near Qadira Home, Koramangala"),
        indian(range(9), locality="C/O Qadira, Koramangala"),
        indian(range(9), locality="Flat 12 Qadira, Koramangala"),
        indian(range(9), locality="Qadira 90000 00000, Koramangala"),
        [door("IN", number="8", locality=f"Qadira Zoheb, {end}") for end in ("A", "B", "C", "D")],
        [door("IN", locality=f"Qadira Zoheb, {end}") for end in ("A", "B", "C", "D")],
        indian([8] * 9, landmark="Near Qadira Temple"),
        street("Qadira Zoheb", [8]),
        street("Charles St", [8], city="Qadira Zoheb Ashby"),
        street("Charles St", range(9), city="Qadira 4105550142", postcode="21009"),
    ],
)
def test_a_name_that_the_parser_took_for_a_place_is_not_offered(mislabelled):
    completer = completer_of(DOORS + mislabelled)
    assert [known for known in offered(completer) if "Qadira" in known.place.text] == []
    assert texts(completer, "8, qadi") == texts(completer, "8, near qadi") == []


def test_a_customers_number_gets_the_same_answer_as_the_rest_of_its_block():
    rivals = street("Gunhurst Rd", range(9500, 9506, 2)) + street("Gunther Pl", [9519, 9598])
    completer = completer_of(DOORS + rivals)
    answers = {
        tuple((match.place, match.score) for match in completer.shortlist(f"{number} gun"))
        for number in range(9500, 9600)
    }
    assert len(answers) == 1


def test_a_places_point_is_no_customers_point():
    completer = completer_of(street("Gunhill Cir", [9519], point=(39.416263, -76.49408)))
    assert [known.point for known in offered(completer)] == [pytest.approx([39.42, -76.49])]


def test_places_with_too_few_doors_can_be_withheld():
    completer = completer_of(DOORS, min_doors=2)
    assert texts(completer, "9519 gunh") == []
    assert texts(completer, "1700 charm")
