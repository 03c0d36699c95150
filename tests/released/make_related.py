"""One release's stored files of related tables and sequences, with the rows that it drew from them."""

import shutil
import signal
from contextlib import suppress

from sdv.utils import load_synthesizer

from sdv_tabddpm import hookimpl, plugin_manager
from shops import TINY, fit_sequences, fit_tables, readings, sample_tables, sequences, shop
from tabddpm_onnx import Sampler

OPTIONS = TINY | {"layers": [8]}


DRAWS = {
    "shop.pkl": lambda path: sample_tables(load_synthesizer(path), 0.1)["lines"],
    "shop.onnx": lambda path: Sampler(path).sample(15, seed=0)["lines"],
    "readings.pkl": lambda path: sequences(load_synthesizer(path), 5),
    "readings.onnx": lambda path: Sampler(path).sample(5, seed=0)["readings"],
}


def resumed(checkpoint):
    return fit_sequences(*readings(), **OPTIONS | {"train_steps": 6}, checkpoint_path=checkpoint)


class InterruptTheSecondNetwork:
    halfways = 0

    @hookimpl
    def tabddpm_watch(self, report):
        self.halfways += report.step == 2 and report.is_teacher
        if self.halfways == 2:
            signal.raise_signal(signal.SIGINT)


def main(folder):
    folder.mkdir()
    fitted = {
        "shop": fit_tables(*shop(), reference_tables=["regions"], **OPTIONS),
        "readings": fit_sequences(*readings(), **OPTIONS),
    }
    for name, synthesizer in fitted.items():
        synthesizer.save(folder / f"{name}.pkl")
        synthesizer.export_onnx(folder / f"{name}.onnx")
    fitted["readings"].export_onnx(folder / "speed.onnx", optimize="speed")  # from version 3
    DRAWS["readings.onnx"](folder / "speed.onnx").to_csv(folder / "speed.onnx.csv", index=False)
    for name, draw in DRAWS.items():
        draw(folder / name).to_csv(folder / f"{name}.csv", index=False)
    plugin_manager().register(interruption := InterruptTheSecondNetwork())
    with suppress(KeyboardInterrupt):
        resumed(folder / "checkpoint")
    plugin_manager().unregister(interruption)
    copy = shutil.copytree(folder / "checkpoint", folder / "resumed")
    sequences(resumed(copy), 5).to_csv(folder / "checkpoint.csv", index=False)
