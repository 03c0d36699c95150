"""The early stop: small tables are learned with every seed, and not copied."""

import copy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from helpers import fit, linked, rng, sample, shuffled
from sdv_tabddpm.diffusion import stopping
from sdv_tabddpm.diffusion.denoisers import ResidualMLP
from sdv_tabddpm.diffusion.model import Diffusion
from sdv_tabddpm.diffusion.rows import Rows
from sdv_tabddpm.diffusion.sizing import default_settings, longest_fit
from sdv_tabddpm.diffusion.training import Trainer

DEFAULTS = dict.fromkeys(["train_steps", "layers", "batch_size", "learning_rate"])


def watch(rows, held_out_loss, trained_loss, *, follows_clock=False):
    """A stop that was shown these losses, as functions of the step, until it planned an ending."""
    settings = default_settings(rows, 1, (2,), on_gpu=False)
    steps, step = settings.train_steps, 0
    if follows_clock:
        settings = replace(settings, train_steps=None)
    model = Diffusion(settings, 1, (2,), None, ResidualMLP)

    def row_losses(index, _):
        return torch.where(index < rows // 10, held_out_loss(step), trained_loss(step))

    stop = stopping.Stop(model, row_losses, torch.arange(rows // 10, rows), torch.arange(rows // 10), seed=0)
    while step < steps and not stop.ending:
        step += 10
        model.log_frequencies.fill_(step)
        stop.check(step, 1.0)
    return stop


def test_a_held_out_loss_that_rises_from_the_start_does_not_stop_a_small_table():
    assert watch(500, lambda step: 1 + step / 10_000, lambda step: 1 - step / 10_000).ending is None


def test_a_held_out_loss_that_still_falls_does_not_hide_memorising():
    assert watch(5000, lambda step: 1 - step / 10_000, lambda step: 1 - step / 5000).best_step in (450, 460)


@pytest.mark.parametrize("luck", [0.5, 1, 2])
def test_held_out_rows_that_are_merely_hard_or_easy_stop_at_the_same_step(luck):
    assert watch(500, lambda step: float(luck), lambda step: 1 - step / 1550).ending == (120, 180)


def test_the_worst_held_out_rows_leave_time_to_learn():
    assert watch(500, lambda step: 1.0 + step, lambda step: 1.0).ending[1] >= 0.45 * longest_fit(500)


def test_a_fit_that_follows_the_clock_ends_even_without_a_gap():
    ending = watch(500, lambda step: 1.0, lambda step: 1.0, follows_clock=True).ending
    assert ending[1] == pytest.approx(longest_fit(500), abs=15)


def test_a_large_table_goes_back_to_its_lowest_held_out_loss_whatever_the_gap():
    stop = watch(20_000, lambda step: 1 + abs(step - 400) / 1000, lambda step: 1 / (1 + step))
    assert stop.ending[1] - stop.ending[0] == 200
    assert stop.model.log_frequencies[0] == 400


def test_a_middling_table_stops_at_its_lowest_loss_too_but_not_at_the_first_checks():
    assert watch(5000, lambda step: 1 + step / 10**5, lambda step: 1.0).best_step == 200


def test_a_table_without_any_loss_has_no_gap():
    assert watch(500, lambda step: 0.0, lambda step: 0.0).ending is None


def test_a_fit_resumes_exactly_before_and_after_its_stop():
    generator = torch.Generator().manual_seed(0)
    numbers = torch.randn(200, 1, generator=generator)
    rows = Rows(numbers, numbers + 0.01, torch.randint(30, (200, 6), generator=generator, dtype=torch.int32))

    def trainer():
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = Diffusion(default_settings(200, 1, (30,) * 6, on_gpu=False), 1, (30,) * 6, None, ResidualMLP)
        return Trainer(model, rows, 0, torch.device("cpu"), None)

    unbroken, states = trainer(), []
    while unbroken.progress < 1:
        unbroken.step()
        states.append(copy.deepcopy(unbroken.state()))
    for step in (20, unbroken.stop.ending[0] + 1):
        resumed = trainer()
        resumed.resume(states[step])
        while resumed.progress < 1:
            resumed.step()
        assert resumed.reports == unbroken.reports


def weakly_linked(rows):
    """Numbers with few values become levels, on which the held-out loss rises from the first step."""
    random = rng()
    size = random.normal(size=rows)
    columns = {f"noise{index}": random.integers(0, 40, rows) for index in range(4)}
    return pd.DataFrame({"size": size, "sick": (size + random.normal(size=rows) > 0).astype(int), **columns})


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
def test_a_weak_link_among_noisy_columns_is_learned_with_every_seed(seed):
    real = weakly_linked(500)
    fake = sample(fit(real, random_state=seed, **DEFAULTS), 1000)
    assert fake["size"].corr(fake.sick) > 0.7 * real["size"].corr(real.sick)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 10))])
@pytest.mark.parametrize("rows", [30, 60, 150])
def test_a_tiny_table_is_learned_and_not_copied(rows, seed):
    real = linked(rows, seed).join(pd.DataFrame(rng(seed + 100).normal(size=(rows, 4))).add_prefix("noise"))
    fake = sample(fit(real, random_state=seed, **DEFAULTS), 500)
    assert fake["size"].corr(fake.double) > 0.5

    def distance(frame):
        made, seen = (side.filter(like="noise").to_numpy() for side in (frame, real))
        return np.median(np.linalg.norm(made[:, None] - seen, axis=2).min(1))

    assert distance(fake) > 0.8 * distance(shuffled(fake))
