import numpy as np
import pytest
import torch

from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.learner import flat
from nextpick_tools.simulation.linear import Linear
from nextpick_tools.simulation.networks import Mlp, Vgg
from tests.simulation.samples import digit_dataset


def trained(learner, seed=0, count=200):
    data = digit_dataset()
    return learner.fit(data.inputs[:count], data.labels[:count], 10, seed)


@pytest.mark.parametrize("learner", [Linear(), Mlp(), Vgg(epochs=8)])
def test_each_learner_learns_digits(learner):
    data = digit_dataset()
    assert (trained(learner).classify(data.test_inputs) == data.test_labels).mean() > 0.75


@pytest.mark.parametrize("learner", [Linear(), Mlp()])
def test_the_units_of_embeddings_do_not_matter(learner):
    data = digit_dataset()
    vectors = flat(data.inputs)
    plain, moved = (
        learner.fit(x[:200], data.labels[:200], 10, 0).classify(x) for x in (vectors, 1e6 * (vectors + 50))
    )
    assert (plain == moved).mean() > 0.99


@pytest.mark.parametrize("learner", [Linear(), Mlp(), Vgg()])
def test_one_label_is_enough_to_train_on(learner):
    data = digit_dataset()
    assert trained(learner, count=1).classify(data.inputs[:1]) == data.labels[0]


@pytest.mark.parametrize(
    ("learner", "width"),
    [(Mlp(epochs=1), 256), (Vgg(epochs=1), 64), (Vgg(epochs=1, every_stage=True), 16 * 16 + 32 * 4 + 64)],
)
def test_a_network_supplies_seeded_features_and_probabilities(learner, width):
    inputs = digit_dataset().inputs[:600]
    state = torch.get_rng_state()
    model = trained(learner)
    view = model.view(inputs)

    assert view.embeddings.shape == (600, width)
    assert view.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(view.probabilities.argmax(axis=1), model.classify(inputs))
    assert np.allclose(model.view(inputs[-1:]).embeddings, view.embeddings[-1:], atol=1e-5)
    assert np.array_equal(trained(learner).view(inputs).embeddings, view.embeddings)
    assert not np.array_equal(trained(learner, seed=1).view(inputs).embeddings, view.embeddings)
    assert torch.equal(torch.get_rng_state(), state)


def test_vgg_refuses_vectors():
    with pytest.raises(SimulationError, match="needs images"):
        Vgg().fit(np.zeros((2, 64), "f4"), np.arange(2), 2, 0)


@pytest.mark.parametrize("learner", [Linear(), Mlp()])
def test_vectors_at_the_limit_of_float32_are_learned(learner):
    labels = (np.arange(40) % 4 == 0).astype(np.int64)
    vectors = np.float32([[-3e38] * 5, [3e38] * 5])[labels]
    assert learner.fit(vectors, labels, 2, 0).classify(vectors).tolist() == labels.tolist()
