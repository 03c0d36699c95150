"""The diffusion's formulas against answers that are known without them."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.preprocessing import QuantileTransformer

from sdv_tabddpm.diffusion import gaussian, multinomial
from sdv_tabddpm.diffusion.denoisers import ResidualMLP
from sdv_tabddpm.diffusion.levels import Levels
from sdv_tabddpm.diffusion.model import Diffusion
from sdv_tabddpm.diffusion.muon import orthogonalize
from sdv_tabddpm.diffusion.reverse import ReverseStep, run_chain
from sdv_tabddpm.diffusion.rows import Rows
from sdv_tabddpm.diffusion.schedule import Schedule, cosine_alpha_bar
from sdv_tabddpm.diffusion.settings import DEFAULT, PAPER
from sdv_tabddpm.table.curves import paper_curve, tied_curve
from tabddpm_onnx.core.columns.layout import Known
from tabddpm_onnx.core.drawing.noise import fill
from tabddpm_onnx.core.rules.expressions import on_grid


def test_cosine_schedule_has_the_published_values():
    alpha_bar = cosine_alpha_bar(100)
    curve = [math.cos(math.pi / 2 * (time + 0.008) / 1.008) ** 2 for time in (0, 0.5)]
    assert alpha_bar[50] == pytest.approx(curve[1] / curve[0])
    assert alpha_bar[100] / alpha_bar[99] == pytest.approx(0.001)


@pytest.mark.parametrize(("levels", "timestep"), [(2, 1), (3, 2), (4, 4)])
def test_multinomial_posterior_equals_enumeration_of_every_path(levels, timestep):
    keep = cosine_alpha_bar(5)
    moves = [alpha * torch.eye(levels) + (1 - alpha) / levels for alpha in keep[1:] / keep[:-1]]
    prior = torch.full((1, levels), 1 / levels)
    for clean, noisy in itertools.product(range(levels), repeat=2):
        expected = torch.zeros(levels)
        for middle in itertools.product(range(levels), repeat=timestep - 1):
            path = [clean, *middle, noisy]
            expected[path[-2]] += math.prod(moves[t][path[t], path[t + 1]] for t in range(timestep))
        truth = torch.eye(levels)[clean].view(1, 1, -1)
        actual = multinomial.posterior(truth, torch.tensor([[noisy]]), prior, keep[timestep], keep[timestep - 1])
        assert torch.allclose(actual.flatten().float(), expected / expected.sum(), atol=1e-5)


def test_variational_bound_is_the_likelihood_at_the_first_step_and_zero_for_the_truth():
    keep, prior = cosine_alpha_bar(10).float(), torch.full((1, 2), 0.5)
    clean = noisy = torch.tensor([[0]])

    def bound(estimate, timestep):
        return multinomial.variational_bound(
            torch.tensor([[estimate]]), clean, noisy, prior, keep, torch.tensor([timestep])
        )

    stay = float(keep[1] + 1) / 2
    assert bound([1.0, 0.0], 5) == pytest.approx(0, abs=1e-5)
    assert bound([0.2, 0.8], 1) == pytest.approx(-10 * math.log(0.2 * stay / (0.2 * stay + 0.8 * (1 - stay))), rel=1e-3)


def test_ancestral_step_has_the_mean_and_variance_of_ddpm():
    alpha_bar, angle = cosine_alpha_bar(100), Schedule(PAPER).angle.double()
    noisy, velocity, t = torch.tensor(0.7), torch.tensor(-0.4), 40
    beta = 1 - alpha_bar[t] / alpha_bar[t - 1]
    noise = gaussian.noise_from(noisy, velocity, angle[t])
    mean = (noisy - beta / (1 - alpha_bar[t]).sqrt() * noise) / (1 - beta).sqrt()
    step = gaussian.ancestral_step(noisy, velocity, angle[t], angle[t - 1], torch.tensor(1.0))
    assert step == pytest.approx(float(mean + beta.sqrt()), abs=1e-4)


def test_velocity_gives_back_the_clean_value_and_the_noise():
    clean, noise, angle = torch.tensor([1.5, -0.2, 0.6])
    noisy, velocity = gaussian.add_noise(clean, noise, angle), gaussian.velocity_of(clean, noise, angle)
    assert gaussian.clean_from(noisy, velocity, angle) == pytest.approx(1.5)
    assert gaussian.noise_from(noisy, velocity, angle) == pytest.approx(-0.2)


def test_spread_fills_an_interval_with_the_normal_distribution():
    values = gaussian.spread(torch.tensor(-0.5), torch.tensor(2.0), torch.linspace(0, 1, 1001))
    assert stats.kstest(values, stats.truncnorm(-0.5, 2).cdf).statistic < 0.002


JOINT = torch.tensor([[0.4, 0.0, 0.1], [0.0, 0.3, 0.2]])
WEIGHTS, MEANS, WIDTH = torch.tensor([0.3, 0.7]), torch.tensor([-1.5, 1.0]), 0.3


class ExactDenoiser(torch.nn.Module):
    """For one number from a mixture of two normals, and two categories with the table JOINT."""

    def __init__(self, settings):
        super().__init__()
        self.settings, self.schedule, self.levels = settings, Schedule(settings), Levels((2, 3))

    def forward(self, numbers, noise_level, codes, time):
        timestep = int((time * self.settings.timesteps).round())
        signal, noise = self.schedule.angle[timestep].cos(), self.schedule.angle[timestep].sin()
        variance = (signal * WIDTH) ** 2 + noise**2
        share = (WEIGHTS.log() - (numbers - signal * MEANS) ** 2 / (2 * variance)).softmax(1)
        clean = (share * (MEANS + signal * WIDTH**2 / variance * (numbers - signal * MEANS))).sum(1, keepdim=True)

        def likelihood(column, levels):
            is_same = (codes[:, column, None] == torch.arange(levels)).float()
            if self.settings.prior == "mask":
                return is_same + (codes[:, column, None] == levels)
            return self.schedule.keep[timestep] * is_same + (1 - self.schedule.keep[timestep]) / levels

        first, second = likelihood(0, 2), likelihood(1, 3)
        # The posterior formula brings in each column's own code, so the estimate rests on the other's alone.
        estimates = [torch.nn.functional.pad(second @ JOINT.T, (0, 1)), first @ JOINT]
        return torch.cat([(signal * numbers - clean) / noise, (torch.cat(estimates, 1) + 1e-20).log()], 1)


@pytest.mark.parametrize("settings", [replace(PAPER, timesteps=300), DEFAULT], ids=["ancestral", "multistep"])
def test_each_solver_recovers_a_known_distribution_from_its_exact_denoiser(settings):
    step = ReverseStep(Diffusion(settings, 1, (2, 3), None, lambda shape: ExactDenoiser(settings)))
    known = Known(np.full((20_000, 1), np.nan, np.float32), np.full((20_000, 2), -1))
    random = np.random.default_rng(0)
    numbers, codes = run_chain(step, lambda tensor: torch.from_numpy(fill(tensor, known, random)))

    def cdf(values):
        return stats.norm.cdf(values[:, None], MEANS.numpy(), WIDTH) @ WEIGHTS.numpy()

    assert stats.kstest(numbers[:, 0].numpy(), cdf).statistic < 0.015
    shares = torch.bincount(codes[:, 0] * 3 + codes[:, 1], minlength=6).view(2, 3) / len(codes)
    assert torch.allclose(shares, JOINT, atol=0.012)


@pytest.mark.parametrize(("steps", "reveals_one"), [(3, False), (5, False), (6, True), (16, True)])
def test_one_columns_softmax_gives_the_rows_that_all_of_them_give(steps, reveals_one):
    counts, random = (40, 2, 3, 41, 600), np.random.default_rng(0)
    settings = replace(DEFAULT, layers=(16,), sampling_steps=steps)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = Diffusion(settings, 2, counts, None, ResidualMLP)
        torch.nn.init.normal_(model.denoiser.head.weight)
        torch.nn.init.normal_(model.log_frequencies)
    step = ReverseStep(model)
    assert step.reveals_one == reveals_one
    known = Known(np.full((500, 2), np.nan, np.float32), random.choice([-2, -1, -1, 1], (500, 5)))
    noise = {tensor["name"]: torch.from_numpy(fill(tensor, known, random)) for tensor in step.tensors()}
    codes = run_chain(step, lambda tensor: noise[tensor["name"]])[1]
    step.reveals_one = False
    assert (codes == run_chain(step, lambda tensor: noise[tensor["name"]])[1]).float().mean() > 0.999
    assert (codes < torch.tensor(counts)).all()
    assert (codes[known.codes == -2] > 0).all()


def test_draw_never_picks_a_level_without_weight():
    weights = torch.tensor([0.0, 0.25, 0.0, 0.75, 0.0])
    assert multinomial.draw(weights, torch.tensor([0.0, 0.24, 0.26, 1.0])).tolist() == [1, 1, 3, 3]


def test_levels_give_each_column_its_own_softmax():
    counts = [40, 2, 3, 41, 500]
    levels = Levels(counts)
    logits = levels.flatten([torch.zeros(count) for count in counts])[None]
    assert torch.allclose(levels.map(lambda _, part: part.softmax(-1)[..., 0], logits), 1 / torch.tensor([counts]))


def test_orthogonalize_keeps_the_singular_vectors_and_levels_the_values():
    matrices = torch.randn(2, 40, 16, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalize(matrices) @ right.mT
    assert torch.allclose(core, torch.eye(16).expand(2, -1, -1), atol=0.35)


@pytest.mark.parametrize("rank", [1, 8, 64])
def test_orthogonalize_is_stable_on_gradients_of_low_rank(rank):
    generator = torch.Generator().manual_seed(0)
    matrices = 1e-4 * torch.randn(4, 64, rank, generator=generator) @ torch.randn(4, rank, 256, generator=generator)
    left, values, right = torch.linalg.svd(matrices.double(), full_matrices=False)
    values = values / values.norm(dim=1, keepdim=True)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert torch.allclose(orthogonalize(matrices).double(), left * values.unsqueeze(1) @ right, atol=2e-3)


def test_paper_curve_is_the_inverse_of_scikit_learns_transform():
    values = np.random.default_rng(0).lognormal(size=3000)
    transform = QuantileTransformer(n_quantiles=100, output_distribution="normal").fit(values[:, None])
    scores = np.linspace(-3, 3, 50)
    expected = transform.inverse_transform(scores[:, None])[:, 0]
    assert np.allclose(np.interp(scores, *paper_curve(values)), expected, rtol=0.01)


def test_tied_curve_gives_each_tie_its_share():
    values = np.repeat([1.0, 2.0, 7.0], [200, 500, 300])
    drawn = np.interp(stats.norm.ppf(np.linspace(0.0005, 0.9995, 1000)), *tied_curve(values))
    assert np.array_equal(drawn, values)


def test_halves_are_rounded_up_so_that_odd_digits_survive():
    halves = 0.01 * np.arange(7305, 7345, 10) + 77
    assert on_grid(halves, 0.1).tolist() == [150.1, 150.2, 150.3, 150.4]


def test_even_steps_have_the_weights_of_adams():
    angles = torch.tensor([3.0, 2.0, 1.0, 0.0])
    bashforth = -torch.tensor([[1, 0, 0], [1.5, -0.5, 0], [1.5, -0.5, 0]])
    assert torch.allclose(gaussian.multistep_weights(angles, is_corrected=False), bashforth)
    moulton = -torch.tensor([[0, 0, 0], [1 / 2, 1 / 2, 0], [5 / 12, 8 / 12, -1 / 12]])
    undone = torch.tensor([[0, 0, 0], [0, 1, 0], [0, 1.5, -0.5]])
    assert torch.allclose(gaussian.multistep_weights(angles, is_corrected=True), bashforth + moulton + undone)


def test_recentring_undoes_a_drift_of_the_logits():
    codes = torch.tensor([[0, 0]] * 75 + [[1, 2]] * 25, dtype=torch.int32)
    model = Diffusion(replace(DEFAULT, layers=(8,)), 1, (2, 3), None, ResidualMLP)
    model.count_levels(codes)
    model.denoiser.head.bias.data = torch.linspace(-2, 2, model.shape.outputs)
    model.recentre(Rows(torch.zeros(100, 1), torch.zeros(100, 1), codes), torch.Generator().manual_seed(0))
    shares = model.levels.shares((model.log_frequencies + model.denoiser.head.bias[1:])[None])[0]
    assert shares.tolist() == pytest.approx([0.75, 0.25, 0, 0.75, 0, 0.25], abs=1e-5)
    assert model.has_level.tolist() == [True, True, True, True, False, True]
