"""The training loop, one step at a time, with a state that can be stored and resumed exactly."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .context import frozen_waves
from .model import Diffusion
from .muon import Muon
from .rare_levels import rare_cells, slowed_weights
from .rows import Rows
from .stopping import PROBE_ROWS, Stop

WATCHED_SHARE = 0.75  # of the fit; then the held-out rows join the others, so that none is lost
NEGLIGIBLE_MOMENT = 1e-20
SHORT_FIT = 100  # steps: it ends before it has undone the noise that its first ones left in the logits
# A checkpoint's keys, so that renaming an attribute cannot change it unnoticed.
STORED_POSITION = "step", "epoch", "batch", "seconds", "last_report", "next_check", "is_watching"
STORED_STOP = "best_loss", "best_step", "best_rate", "ending"
STORED_REPORT = "step", "epoch", "loss", "held_out_loss", "progress", "is_teacher"


@dataclass(frozen=True)
class TrainingReport:
    """How training stands. `loss` is the mean since the last report."""

    step: int
    epoch: int
    loss: float
    held_out_loss: float | None
    progress: float  # from 0 to 1
    is_teacher: bool = False


@dataclass(frozen=True)
class Substitute:
    """What a student must know of rows that a teacher drew."""

    guide: Diffusion | None
    real_rows: int  # so many make an epoch
    is_possible: Tensor  # for each level


@dataclass
class _Position:
    step: int = 0
    epoch: int = 0
    batch: int = 0  # within the epoch
    seconds: float = 0.0
    last_report: int = 0
    next_check: int = 10
    is_watching: bool = False


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps a step's memory for the next, sparing the page faults."""
    torch.empty(30 * 2**20, dtype=torch.uint8)


class Trainer:
    """Trains `model` in place. `max_seconds` makes the schedule follow the clock."""

    def __init__(
        self,
        model: Diffusion,
        rows: Rows,
        seed: int,
        device: torch.device,
        max_seconds: float | None,
        substitute: Substitute | None = None,
    ):
        keep_freed_memory()
        model.count_levels(rows.codes, substitute.is_possible if substitute else None)
        self.guide = substitute.guide if substitute else None
        self.epoch_rows = max(substitute.real_rows, model.settings.batch_size) if substitute else None
        self.model, self.rows, self.settings = model.to(device), rows.to(device), model.settings
        self.device, self.max_seconds = device, max_seconds
        self.generator = torch.Generator(device).manual_seed(seed)
        self.use_bfloat16 = model.suits_bfloat16(device)
        self.optimizers = self._optimizers()
        self.slowed = slowed_weights(self.model, self.rows.codes) + frozen_waves(self.model, rows.context_numbers)
        for weights, pace in self.slowed:
            weights *= pace

        self.kept, held_out = self._split()
        self.stop = Stop(self.model, self._loss, self.kept, held_out, seed)
        self.position = _Position(is_watching=len(held_out) > 0)
        self.order = self.kept
        self.rare_cells, self.rare_share = rare_cells(
            self.rows.take(self.kept), self.settings.batch_size, self.generator
        )
        self.loss_sum = torch.zeros((), device=device)
        self.reports: list[TrainingReport] = []

    def _split(self) -> tuple[Tensor, Tensor]:
        """The rows to train on, and those to watch. Siblings of a trained row would hide that it is memorised."""
        shuffled, families = self._shuffle(torch.arange(len(self.rows), device=self.device)), self.rows.families
        wanted = int(len(shuffled) * self.settings.held_out_share)
        if families is None:
            return shuffled[min(wanted, PROBE_ROWS) :], shuffled[: min(wanted, PROBE_ROWS)]
        sizes = torch.bincount(families)
        order = self._shuffle((sizes <= wanted).nonzero()[:, 0])
        is_held_out = torch.isin(families[shuffled], order[sizes[order].cumsum(0) <= wanted])
        return shuffled[~is_held_out], shuffled[is_held_out][:PROBE_ROWS]

    def _optimizers(self) -> list[torch.optim.Optimizer]:
        rate, named = self.settings.learning_rate, dict(self.model.denoiser.named_parameters())
        if self.settings.optimizer == "adamw":
            return [torch.optim.AdamW(named.values(), rate, weight_decay=0.0, fused=True)]
        hidden = [name for name, value in named.items() if name.startswith("hidden.") and value.dim() == 2]
        matrices = [named.pop(name) for name in hidden]
        optimizers: list[torch.optim.Optimizer] = []
        if named:
            optimizers.append(torch.optim.AdamW(named.values(), rate, (0.9, 0.99), weight_decay=0.0, fused=True))
        if matrices:
            optimizers.append(Muon(matrices, rate))
        return optimizers

    def _shuffle(self, index: Tensor) -> Tensor:
        return index[torch.randperm(len(index), generator=self.generator, device=self.device)]

    @property
    def progress(self) -> float:
        position = self.position
        steps = self.stop.ending[1] if self.stop.ending else self.settings.train_steps
        by_clock = position.seconds / self.max_seconds if self.max_seconds else 0.0
        return min(1.0, max(position.step / steps if steps else 0.0, by_clock))

    @property
    def cost(self) -> int:
        """Every row of every step so far."""
        return self.position.step * min(self.settings.batch_size, len(self.rows))

    @property
    def rate_share(self) -> float:
        """The learning rate as a share of its peak: a warm-up, a plateau, then a straight fall to zero."""
        position, settings = self.position, self.settings
        warm_up = (position.step + 1) / (settings.warm_up_steps + 1)
        cool_down = (1 - self.progress) / settings.cool_down
        return min(warm_up, cool_down, self.stop.highest_rate_share(position.step))

    def step(self) -> TrainingReport | None:
        """Train on one batch. There is a report after each epoch, at least every 100 steps, and at the end."""
        started, position = time.perf_counter(), self.position
        if position.batch == 0:
            everything = torch.arange(len(self.rows), device=self.device)
            self.order = self._shuffle(self.kept if position.is_watching else everything)
            if self.epoch_rows:
                self.order = self.order.repeat(math.ceil(self.epoch_rows / len(self.order)))[: self.epoch_rows]
            position.epoch += 1
        batches = math.ceil(len(self.order) / self.settings.batch_size)
        first, last = (len(self.order) * edge // batches for edge in (position.batch, position.batch + 1))
        index, given = self._with_rare_rows(self.order[first:last])
        loss = self._loss(index, self.generator, given).mean()
        loss.backward()
        rate = self.settings.learning_rate * self.rate_share
        before = [weights.clone() for weights, _ in self.slowed]
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        for (weights, pace), earlier in zip(self.slowed, before, strict=True):
            weights.lerp_(earlier, 1 - pace)
        self.loss_sum += loss.detach()
        position.step, position.batch = position.step + 1, (position.batch + 1) % batches

        is_check = position.step >= position.next_check
        if is_check:
            self._drop_faded_moments()
        held_out_loss = self._check() if is_check else None
        position.seconds += time.perf_counter() - started
        return self._report(held_out_loss) if is_check or position.batch == 0 or self.progress >= 1 else None

    def settle(self, model: Diffusion) -> Diffusion:
        """Make its model, or a copy of that, ready to draw from."""
        if self.position.step < SHORT_FIT:
            model.recentre(self.rows.take(self.kept[:PROBE_ROWS]), torch.Generator(self.device).manual_seed(0))
        return model

    def _drop_faded_moments(self) -> None:
        """The momentum of a dead unit or an unseen level fades to subnormal floats, which slow Intel processors."""
        for optimizer in self.optimizers:
            for state in optimizer.state.values():
                if "exp_avg" in state:
                    state["exp_avg"] = torch.hardshrink(state["exp_avg"], NEGLIGIBLE_MOMENT)

    def _with_rare_rows(self, index: Tensor) -> tuple[Tensor, Tensor | None]:
        count = math.ceil(len(index) * self.rare_share)
        if not count or not self.settings.known_row_share:
            return index, None
        picks = torch.randint(len(self.rare_cells), (count,), generator=self.generator, device=self.device)
        rows, columns = self.rare_cells[picks].T
        return torch.cat([index, self.kept[rows]]), torch.cat([torch.full_like(index, -1), columns])

    def _loss(self, index: Tensor, generator: torch.Generator, given: Tensor | None = None) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.use_bfloat16):
            return self.model.loss(self.rows.take(index), generator, given, guide=self.guide)

    def _check(self) -> float | None:
        position = self.position
        position.next_check = position.step + min(100, max(10, position.step // 8))
        if not position.is_watching:
            return None
        loss = self.stop.check(position.step, self.rate_share)
        if self.stop.ending or self.progress >= WATCHED_SHARE:
            position.is_watching, position.batch, self.stop.best_weights = False, 0, {}
        return loss

    def _report(self, held_out_loss: float | None) -> TrainingReport:
        position = self.position
        loss = float(self.loss_sum) / (position.step - position.last_report)
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"The loss stopped being finite by step {position.step}. Try a `learning_rate` below "
                f"{self.settings.learning_rate:g}, or a larger `batch_size`."
            )
        self.loss_sum.zero_()
        position.last_report = position.step
        self.reports.append(TrainingReport(position.step, position.epoch, loss, held_out_loss, self.progress))
        return self.reports[-1]

    def state(self) -> dict[str, Any]:
        """Plain data and tensors, from which a trainer built with the same arguments goes on."""
        position = {name: getattr(self.position, name) for name in STORED_POSITION}
        return {
            "position": position | {name: getattr(self.stop, name) for name in STORED_STOP},
            "weights": self.model.state_dict(),
            "best_weights": self.stop.best_weights,
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "generator": self.generator.get_state(),
            "order": self.order,
            "loss_sum": self.loss_sum,
            "reports": [{name: getattr(each, name) for name in STORED_REPORT} for each in self.reports],
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.position = _Position(**{name: state["position"][name] for name in STORED_POSITION})
        vars(self.stop).update(
            {name: state["position"][name] for name in STORED_STOP}, best_weights=state["best_weights"]
        )
        self.model.load_state_dict(state["weights"])
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.generator.set_state(state["generator"])
        self.order, self.loss_sum = state["order"].to(self.device), state["loss_sum"].to(self.device)
        self.reports = [TrainingReport(**each) for each in state["reports"]]
