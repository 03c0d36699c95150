"""The reverse step. Torch runs this module, and every export is checked against it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from . import gaussian, multinomial
from .levels import IMPOSSIBLE
from .model import Diffusion

NOT_FIRST_LEVEL = -2  # in `known_codes`: unknown, but not level 0. Any other negative: unknown

TensorSpec = dict[str, Any]


class ReverseStep(nn.Module):
    """`(step, state..., known..., noise...) -> state...`, for steps 0 to `steps - 1`."""

    timesteps: Tensor
    weights: Tensor

    def __init__(self, model: Diffusion) -> None:
        super().__init__()
        self.model = model
        total = model.settings.timesteps
        self.steps = min(model.settings.sampling_steps or total, total)
        timesteps = torch.linspace(total, 0, self.steps + 1).round().long().to(model.is_label.device)
        self.register_buffer("timesteps", timesteps)
        if (solver := model.settings.solver) != "ancestral":
            weights = gaussian.multistep_weights(model.schedule.angle[timesteps], is_corrected=solver == "corrected")
            self.register_buffer("weights", weights.to(timesteps.device))
        # Turns lie 1 / columns apart. If no step spans that, a row needs only one column's softmax in each.
        longest = float(model.schedule.keep[timesteps].diff().max())
        columns = len(model.shape.level_counts)
        self.reveals_one = model.settings.prior == "mask" and (columns == 1 or longest * columns < 0.999)

    def tensors(self) -> list[TensorSpec]:
        """The arguments after `step`, in order, as docs/file-format.md describes them."""
        numbers, codes = self.model.shape.numbers, len(self.model.shape.level_counts)
        is_ancestral = self.model.settings.solver == "ancestral"
        is_masked = self.model.settings.prior == "mask"
        noise = "normal" if is_ancestral else "zeros"
        rows = [
            ("numbers", "state", numbers, "float32", "normal"),
            ("velocity", "state", 2 * numbers, "float32", "zeros"),
            ("codes", "state", codes, "int64", "zeros"),
            ("known_numbers", "known", numbers, "float32", "unknown"),
            ("known_codes", "known", codes, "int64", "unknown"),
            ("number_noise", "fresh" if is_ancestral else "fixed", numbers, "float32", noise),
            ("code_noise", "fixed" if is_masked else "fresh", codes, "float32", "uniform"),
            ("prior_noise", "fixed", codes, "float32", "stratified" if is_masked else "uniform"),
        ]
        return [dict(zip(("name", "role", "width", "dtype", "fill"), row, strict=True)) for row in rows]

    def forward(
        self,
        step: Tensor,
        numbers: Tensor,
        last_velocities: Tensor,
        codes: Tensor,
        known_numbers: Tensor,
        known_codes: Tensor,
        number_noise: Tensor,
        code_noise: Tensor,
        prior_noise: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        model = self.model
        timestep, next_timestep = self.timesteps[step], self.timesteps[step + 1]
        is_known = ~known_numbers.isnan()
        numbers = torch.where(is_known, known_numbers, numbers)
        codes = torch.where(step == 0, self._starting_codes(prior_noise), codes)
        codes = torch.where(known_codes >= 0, known_codes, codes)
        keep, next_keep = model.schedule.keep[timestep], model.schedule.keep[next_timestep]
        is_masked = model.settings.prior == "mask"
        if is_masked:
            # Stratified noise gives each column a turn of its own. Two columns revealed in one
            # step would be drawn independently, and could contradict each other.
            changes = (codes == model.levels.counts) & (prior_noise <= next_keep)
        else:
            changes = (known_codes < 0) & ~model.is_label
        column = changes.float().argmax(1) if self.reveals_one else None
        velocity, logits = model.predict(numbers, is_known, codes, timestep.unsqueeze(1), column)

        angle, next_angle = model.schedule.angle[timestep], model.schedule.angle[next_timestep]
        velocities = torch.cat([velocity, last_velocities], 1)
        if model.settings.solver == "ancestral":
            numbers = gaussian.ancestral_step(numbers, velocity, angle, next_angle, number_noise)
        else:
            numbers = numbers + (velocities.unflatten(1, (3, -1)) * self.weights[step].unsqueeze(2)).sum(1)

        def draw(of: Callable[[Tensor], Tensor], logits: Tensor, prior: Tensor | None = None) -> Tensor:
            """`of` picks the columns that `logits` are for."""
            if is_masked:
                is_first = torch.arange(logits.shape[-1], device=logits.device) == 0
                penalty = (of(known_codes) == NOT_FIRST_LEVEL) * IMPOSSIBLE
                weights = (logits + penalty.unsqueeze(-1) * is_first).softmax(-1)
            else:
                assert prior is not None
                weights = multinomial.posterior(logits.softmax(-1), of(codes), prior, keep, next_keep)
            return multinomial.draw(weights, of(code_noise))

        if column is None:
            drawn = model.levels.map(lambda group, logits: draw(group.of, logits, group.prior), logits)
        else:
            drawn = draw(lambda values: values.gather(1, column.unsqueeze(1)), logits.unsqueeze(1))
        kept = velocities[:, : 2 * model.shape.numbers]
        return torch.where(is_known, known_numbers, numbers), kept, torch.where(changes, drawn, codes)

    def _starting_codes(self, noise: Tensor) -> Tensor:
        model, counts = self.model, self.model.levels.counts
        codes = counts if model.settings.prior == "mask" else torch.minimum((noise * counts).long(), counts - 1)
        if model.shape.label is None:
            return codes
        label = multinomial.draw(model.label_frequencies, noise[:, model.shape.label])
        return torch.where(model.is_label, label.unsqueeze(1), codes)


@torch.inference_mode()
def run_chain(step: ReverseStep, fill: Callable[[TensorSpec], Tensor]) -> tuple[Tensor, Tensor]:
    """Go from noise to numbers and codes. `fill` supplies every tensor, so it owns all randomness."""
    specs, device = step.tensors(), step.timesteps.device
    values = {spec["name"]: fill(spec).to(device) for spec in specs if spec["role"] != "fresh"}
    state = [spec["name"] for spec in specs if spec["role"] == "state"]
    for index in torch.arange(step.steps, device=device).unsqueeze(1):
        values |= {spec["name"]: fill(spec).to(device) for spec in specs if spec["role"] == "fresh"}
        values |= zip(state, step(index, *(values[spec["name"]] for spec in specs)), strict=True)
    return values["numbers"].cpu(), values["codes"].cpu()
