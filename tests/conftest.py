import pytest
import torch
from hypothesis import settings

from helpers import Fitted, fit, people

# Tests run in two processes, and small models gain nothing from threads.
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=25)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """One model that has really learned `people`, and its export."""
    real, sdtypes = people()
    return Fitted(real, fit(real, sdtypes, key="id", train_steps=700), tmp_path_factory.mktemp("trained"))


@pytest.fixture(params=["synthesizer", "export"])
def side(request):
    return request.param
