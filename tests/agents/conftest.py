import pytest


@pytest.fixture(scope="session")
def other_bundle_dir(tmp_path_factory):
    """A bundle that the shared Triton doesn't serve. It places and scores orders differently."""
    from doorstep_training.sample import sample_history
    from doorstep_training.train import TrainSettings, train

    out = tmp_path_factory.mktemp("other") / "bundle"
    train(sample_history(400, seed=1), out, TrainSettings(seed=1, effort=0.01, device="cpu"))
    return out
