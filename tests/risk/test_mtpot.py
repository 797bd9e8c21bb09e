from copy import deepcopy

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from torch import nn

from doorstep.risk.words import LENGTH, Vocabulary, tokens_of
from doorstep_training.mtpot import Mtpot, example_inputs
from doorstep_training.mtpot.fit import Examples, Trainer, simplex_weights
from doorstep_training.risk.text_model import shared_words
from tests.risk.shop import ROUGH_STREET, STREETS, Orders, address, orders, train

pytestmark = pytest.mark.slow


@pytest.fixture
def model():
    torch.manual_seed(0)
    model = Mtpot(tokens=50, labels=3, members=2, width=8)
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.5)
    return model


@pytest.mark.parametrize("labels", [1, 2, 7])
def test_task_weights_lie_on_the_simplex(labels):
    weights = simplex_weights(8, labels, seed=0)
    assert weights.shape == (8, labels)
    assert weights.min() > 0
    assert weights.sum(axis=1) == pytest.approx(1)


def test_a_pareto_layer_equals_a_whole_transformer_layer_read_at_its_summary(model):
    pareto, tokens = model.pareto, torch.tensor([[4, 9, 2, 0], [7, 0, 0, 0]])
    whole = nn.TransformerEncoderLayer(8, 1, 16, dropout=0, activation="gelu", batch_first=True)
    projections = [pareto.query.weight[0].T, pareto.key[0], pareto.value.weight[0].T]
    biases = [pareto.query.bias[0, 0], torch.zeros(8), pareto.value.bias[0, 0]]
    weights = {
        "self_attn.in_proj_weight": torch.cat(projections),
        "self_attn.in_proj_bias": torch.cat(biases),
        "self_attn.out_proj.weight": torch.eye(8),
        "linear1.weight": pareto.expand.weight[0].T,
        "linear1.bias": pareto.expand.bias[0, 0],
        "linear2.weight": pareto.contract.weight[0].T,
        "linear2.bias": pareto.contract.bias[0, 0],
    }
    whole.load_state_dict(weights, strict=False)
    sequence = torch.cat([pareto.summary[:1].expand(2, 1, 8), model.embedding(tokens)[..., :8]], 1)
    padding = nn.functional.pad(tokens == 0, [1, 0])
    expected = whole(sequence, src_key_padding_mask=padding)[:, 0]
    torch.testing.assert_close(model.encode(tokens)[0][0], expected, atol=1e-5, rtol=1e-4)


def test_the_scripted_ensemble_ignores_padding_and_runs_in_half_precision(model):
    (tokens,) = example_inputs(model, 5, 6)
    logits, attention = model(tokens)
    padded_logits, padded = torch.jit.script(model)(nn.functional.pad(tokens, [0, 4]))
    torch.testing.assert_close(padded_logits, logits)
    torch.testing.assert_close(padded, nn.functional.pad(attention, [0, 4]))
    torch.testing.assert_close(model.half()(tokens)[0], logits, atol=0.05, rtol=0.05)


def test_members_follow_their_task_weights_and_freeze_before_the_task_layers():
    torch.manual_seed(0)
    tokens = torch.arange(1, 5)[:, None]
    defects = torch.tensor([[40.0, 5], [5, 40], [40, 40], [5, 5]])
    examples = Examples(tokens, defects, 100 - defects)
    model = Mtpot(tokens=5, labels=2, members=2, width=8)
    trainer = Trainer(model, examples, examples, 200, "cpu")

    trainer.train_pareto_layers(np.eye(2))
    before = examples.losses(model.member_logits(model.encode(tokens)[0]))
    assert before.argmin(dim=0).tolist() == [0, 1]

    frozen = deepcopy(model.state_dict())
    trainer.train_task_layers()
    changed = {name for name, value in model.state_dict().items() if not value.equal(frozen[name])}
    assert {name.partition(".")[0] for name in changed} == {"tasks"}
    assert examples.losses(model.member_logits(model.encode(tokens)[0])).sum() < before.sum()


def test_attention_picks_the_word_that_explains_the_losses(tmp_path):
    made, rng = orders(8000), np.random.default_rng(1)
    localities = rng.choice(["Hilltop", "Lakeside", "Docklands", "Meadows", "Orchard"], 8000)
    places = [
        address(1 + row % 5, STREETS[row % 7], locality=str(locality))
        for row, locality in enumerate(localities)
    ]
    made = Orders(places, made.history).labelled(
        lost=np.where(localities == "Docklands", 0.3, 0.03)
    )
    shop = train(made, tmp_path, effort=0.1)
    shop.scorer.networks.add("mtpot")  # The tables explain these losses too, so it has no weight.
    asked = [address(3, street, locality="Docklands") for street in STREETS[:7]]
    assert [words for _, words in shop.score(asked)] == [("Docklands", s) for s in STREETS[:7]]


def words_of(place, known):
    vocabulary = Vocabulary(shared=shared_words(known))
    return next(vocabulary.attended_words([tokens_of(place)], np.zeros((1, LENGTH))))


KNOWN = [address(at, ROUGH_STREET, locality="12 Rohini") for at in (1, 2, 3)]


@pytest.mark.parametrize(
    ("place", "words"),
    [
        (address(9, "Cedar", locality="12 Rohini"), ("Cedar", "Rohini")),
        (address(9, "Cedar", unit="Apt Rear", care_of="Rohini", phone="5550100"), ("Cedar",)),
        (address(9, "Cedar", locality="Priya Sharma", building="Sharma House"), ("Cedar",)),
        (address(9, "Priya Sharma Cedar"), ("Cedar",)),
        (address(9, "Priya Sharma Novel"), ("Novel",)),
        (address(9, "42nd"), ("Oakton",)),
        (address(9, "४२", city="Elsewhere"), ()),
    ],
)
def test_words_name_places_and_never_a_person_number_or_unit(place, words):
    assert words_of(place, KNOWN) == words


def test_a_name_on_many_orders_to_one_door_is_still_not_a_place():
    regular = address(9, "Cedar", locality="Priya Sharma")
    assert words_of(regular, KNOWN + [regular] * 50) == ("Cedar",)


def test_each_country_has_its_own_words_that_name_nothing():
    parts = {"street": "5th Main Road", "locality": "Indira Nagar"}
    indian = [replace(address(at, country="IN"), components=parts) for at in (1, 2, 3)]
    assert words_of(indian[0], indian) == ("Indira",)
    assert words_of(address(1, "N Main"), []) == ("Main",)
