"""A small invented history for the completion tests, given as components so no parser is needed."""

import numpy as np

from doorstep.address import Address
from doorstep.completion import Completer
from doorstep_training.completion import CompletionSettings, learn_completion

ASHBY, BREWER, MIAMI = (39.4, -76.6), (39.7, -76.2), (25.8, -80.2)
LOOKUP_ONLY = CompletionSettings(network=False)


def door(country="US", point=ASHBY, findings=(), **parts):
    text = " ".join(parts.values())
    key = " ".join(value for name, value in parts.items() if name not in ("unit", "phone"))
    return Address(text, country, parts, text, [], findings, key.lower(), True), point


def street(name, numbers, city="Ashby", postcode="21001", state="MD", point=ASHBY, **more):
    town = {"city": city, "state": state, "postcode": postcode}
    return [door(point=point, number=str(n), street=name, **town, **more) for n in numbers]


def indian(numbers, **parts):
    return [door("IN", number=str(n), **parts, city="Bangalore") for n in numbers]


DOORS = [
    *street("Charmuth Rd", range(1700, 1712), unit="Apt 77Q", phone="4105550142"),
    *street("Charles St", range(100, 140)),
    *street("Charter Oak Ave", range(900, 920)),
    *street("Charity Ln", range(5000, 5015)),
    *street("Charles St", range(100, 110), "Brewer", "21002", point=BREWER),
    *street("E Chestnut Hill Ln", range(100, 105)),
    *street("Gunhill Cir", [9519]),
    *street("12th St", range(1, 5)),
    *street("Peñasco Way", range(1, 5)),
    *street("Ocean Dr", range(1, 5), "Miami", "33139", "FL", MIAMI),
    *street("Vine St", range(1, 5), "Carmel", "46032", "IN"),
    *indian(range(1, 6), street="5th Cross, 80 Feet Road", locality="Koramangala"),
    *indian(range(1, 6), street="Temple Road", locality="Indiranagar", building="Rao Nivas"),
]


def learn(doors, out, settings=LOOKUP_ONLY, **arguments):
    addresses = [address for address, _ in doors]
    points = np.array([point for _, point in doors], dtype=float).reshape(-1, 2)
    counts = np.ones(len(doors), dtype=int)
    return learn_completion(addresses, counts, points, out, settings=settings, **arguments)


def completer_of(doors, out, settings=LOOKUP_ONLY):
    learn(doors, out, settings)
    return Completer.load(out / "completion")


def texts(completer, prefix, **arguments):
    return [suggestion.text for suggestion in completer.complete(prefix, **arguments)]
