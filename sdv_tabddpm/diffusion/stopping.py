"""When to end a fit early, so that it learns the table but not its rows."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable

import torch
from torch import Tensor

from .denoisers import DenoiserShape
from .model import Diffusion
from .rare_levels import LONG_LIST
from .sizing import ENDING, earliest_stop, longest_fit

PROBE_ROWS = 4096  # held-out rows are repeated, with other noise, up to this many

GAP_BELOW, LOWEST_FROM = 10_000, 2_000  # the rows of the tables on which each sign is watched
WIDE_TABLE = 30  # numbers and categorical columns
# Held-out loss is noisy while the rate is high, so only a long wait for a better one means memorising.
PATIENCE, PATIENCE_EPOCHS = 1.5, 30  # it ends at this multiple of the best step, plus these epochs


def widest_gap(rows: int, shape: DenoiserShape) -> float:
    """A small table cannot be learned without being memorised a little, and its gap is the noisiest.

    Where the rare levels of a long list can serve as the names of rows, a smaller gap already means copying. So it
    does in a wide table: the gap is a mean over columns, and a little of each of many singles a row out.
    """
    gap = min(0.075, max(0.028 if max(shape.level_counts) > LONG_LIST else 0.045, 100 / rows))
    return gap * min(1, max(0.7, math.sqrt(WIDE_TABLE / (shape.numbers + len(shape.level_counts)))))


class Stop:
    """Watches held-out rows, and plans an early cool-down. It must be built before the first step.

    There are two signs of memorising: the held-out loss has passed its lowest, or a gap has opened to the loss on
    trained rows. The first misleads both ways on smaller tables. That loss may rise from the first step, while the
    links between columns are still being learned, or go on falling on determined columns while rows are memorised.
    """

    def __init__(
        self,
        model: Diffusion,
        row_losses: Callable[[Tensor, torch.Generator], Tensor],
        kept: Tensor,
        held_out: Tensor,
        seed: int,
    ) -> None:
        self.model, self.row_losses, self.seed = model, row_losses, seed
        self.rows = len(kept) + len(held_out)
        self.grace = PATIENCE_EPOCHS * math.ceil(len(kept) / model.settings.batch_size)
        self.held_out = held_out.repeat(min(32, PROBE_ROWS // max(1, len(held_out))))
        self.trained = kept[torch.arange(len(self.held_out), device=kept.device) % len(kept)]
        self.watches_gap = len(held_out) > 0 and self.rows < GAP_BELOW
        if self.watches_gap:
            # Constant columns have no loss.
            self.held_out_start, self.trained_start = (self._loss(part) or 1 for part in (self.held_out, self.trained))
        # The point from which the fit cools down.
        self.best_loss, self.best_step, self.best_rate = math.inf, 0, 0.0
        self.best_weights: dict[str, Tensor] = {}
        self.ending: tuple[int, int] | None = None  # the first and last step of the cool-down

    @torch.no_grad()
    def _loss(self, probe: Tensor) -> float:
        same_noise = torch.Generator(probe.device).manual_seed(self.seed)
        self.model.eval()
        parts = [self.row_losses(part, same_noise) for part in probe.split(self.model.settings.batch_size)]
        self.model.train()
        return float(torch.cat(parts).mean())

    def check(self, step: int, rate_share: float) -> float:
        """The held-out loss. This may set `ending`, and put the model back to earlier weights."""
        loss = self._loss(self.held_out)
        if self.watches_gap:
            if step < earliest_stop(self.rows):
                return loss
            self._stop_on_gap(loss, step, rate_share)
        if self.rows >= LOWEST_FROM and not self.ending:
            self._stop_at_lowest(loss, step, rate_share)
        return loss

    def _stop_on_gap(self, loss: float, step: int, rate_share: float) -> None:
        ending, planned = _cool_down(step, step), self.model.settings.train_steps
        if planned and ending[1] >= planned:
            return
        # Each loss is relative to its own start, so that rows which are merely hard or easy cancel.
        gap = loss / self.held_out_start - self._loss(self.trained) / self.trained_start
        # A fit that follows the clock has no other ceiling.
        if gap > widest_gap(self.rows, self.model.shape) or ending[1] >= longest_fit(self.rows):
            self.best_loss, self.best_step, self.best_rate, self.ending = loss, step, rate_share, ending

    def _stop_at_lowest(self, loss: float, step: int, rate_share: float) -> None:
        if loss < self.best_loss:
            self.best_loss, self.best_step, self.best_rate = loss, step, rate_share
            self.best_weights = copy.deepcopy(self.model.state_dict())
        elif self.best_weights and step >= PATIENCE * self.best_step + self.grace:
            self.model.load_state_dict(self.best_weights)
            self.ending = _cool_down(step, self.best_step)

    def highest_rate_share(self, step: int) -> float:
        """Of the learning rate's peak: a straight fall to zero once the fit is ending."""
        if not self.ending:
            return 1.0
        first, last = self.ending
        return self.best_rate * (last - step) / (last - first)


def _cool_down(step: int, kept_steps: int) -> tuple[int, int]:
    return step, step + math.ceil(ENDING * kept_steps)
