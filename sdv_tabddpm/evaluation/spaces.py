"""What tuning searches: for each method, a function from an Optuna trial to constructor arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from optuna import Trial

Space = Callable[[Trial], dict[str, Any]]


def _layers(trial: Trial, depth: int) -> list[int]:
    first, middle, last = (2 ** trial.suggest_int(f"log2_{part}", 7, 10) for part in ("first", "middle", "last"))
    return [first, *[middle] * (depth - 2), last]


def _default(trial: Trial) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 1e-3, 1e-2, log=True),
        "layers": [2 ** trial.suggest_int("log2_width", 7, 9)] * trial.suggest_int("blocks", 2, 4),
        "batch_size": 2 ** trial.suggest_int("log2_batch", 8, 11),
    }


def _paper(trial: Trial) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 1e-5, 3e-3, log=True),
        "layers": _layers(trial, trial.suggest_int("depth", 2, 8, step=2)),
        "batch_size": trial.suggest_categorical("batch_size", [256, 4096]),
        "train_steps": trial.suggest_categorical("train_steps", [5_000, 20_000, 30_000]),
        "timesteps": trial.suggest_categorical("timesteps", [100, 1000]),
    }


def _smote(trial: Trial) -> dict[str, Any]:
    return {"neighbors": trial.suggest_int("neighbors", 5, 20), "margin": trial.suggest_float("margin", 0, 0.95)}


def _tvae(trial: Trial) -> dict[str, Any]:
    layers = [2 ** trial.suggest_int("log2_width", 6, 9)] * trial.suggest_int("depth", 1, 4)
    return {
        "compress_dims": layers,
        "decompress_dims": layers,
        "embedding_dim": 2 ** trial.suggest_int("log2_embedding", 4, 9),
        "loss_factor": trial.suggest_float("loss_factor", 0.1, 10, log=True),
        "batch_size": trial.suggest_categorical("batch_size", [256, 4096]),
        "epochs": trial.suggest_categorical("epochs", [100, 300, 1000]),
    }


def _catboost(trial: Trial) -> dict[str, Any]:
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 1, log=True),
        "depth": trial.suggest_int("depth", 3, 10),
        "l2_leaf_reg": trial.suggest_float("l2_leaf_reg", 0.1, 10),
        "bagging_temperature": trial.suggest_float("bagging_temperature", 0, 1),
        "leaf_estimation_iterations": trial.suggest_int("leaf_estimation_iterations", 1, 10),
        "iterations": 2000,
        "early_stopping_rounds": 50,
    }


def _mlp(trial: Trial) -> dict[str, Any]:
    return {
        "hidden_layer_sizes": [2 ** trial.suggest_int("log2_width", 6, 9)] * trial.suggest_int("depth", 1, 4),
        "learning_rate_init": trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True),
        "alpha": trial.suggest_float("alpha", 1e-6, 1e-1, log=True),
    }


SYNTHESIZERS: dict[str, Space] = {"default": _default, "paper": _paper, "smote": _smote, "tvae": _tvae}
EVALUATORS: dict[str, Space] = {"catboost": _catboost, "mlp": _mlp}
