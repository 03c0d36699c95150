"""Let a small pretrained language model write a table's free text: `python text_model.py reviews.csv copy.csv`.

It needs `pip install transformers`. The model never sees a real text, so it can give none away. The built-in drafts
offer it the next words that suit a row, and it chooses those that read best.
"""

from __future__ import annotations

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from random import Random
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import sdv_tabddpm
import tabddpm_onnx

MODEL = "distilbert/distilgpt2"  # its name on the hub, or a folder
PLUGIN = "text_model.py"
DRAFTS, BATCH = 60, 64  # for each text; and texts that are written together
MOST_TOKENS = 300  # after which a text is cut at its last whole sentence
WORD = re.compile(r"\s?(?:[@#]?\w(?:\S*\w)?|\S)")  # with its space; a link is one


class Text:
    """One that is being written, token by token."""

    def __init__(self, cell: Any, encode: Callable[[str], list[int]]) -> None:
        drafts = [cell.draft() for _ in range(DRAFTS)]
        self.followers: dict[str, Counter[str]] = defaultdict(Counter)
        for words in map(WORD.findall, drafts):
            for word, follower in pairwise(words):
                self.followers[word][follower] += 1
        self.words, self.encode, self.random = WORD.findall(drafts[0])[:1], encode, Random(cell.seed)
        self.draft, self.longest, self.whole = drafts[0], max(map(len, drafts)), ""
        self.waiting = list(encode(self.words[0]))

    def next_token(self, logits: torch.Tensor) -> int | None:
        """None once it has ended."""
        if not self.waiting:
            text, used, last = "".join(self.words), set(pairwise(self.words)), self.words[-1]
            if (text[-1] in ".!?" or not self.followers[last]) and len(text) <= self.longest:
                self.whole = text
            offers = {word: count for word, count in self.followers[last].items() if (last, word) not in used}
            if not offers or len(text) > self.longest or len(self.whole) >= 0.9 * len(self.draft):
                return None
            firsts = torch.tensor([self.encode(word)[0] for word in offers])
            # Tokens are numbered roughly by how common they are, which the counts already allow for.
            weights = logits[firsts].softmax(0) * (firsts + 250) * torch.tensor([*offers.values()])
            self.words += self.random.choices(list(offers), weights.tolist())
            self.waiting = list(self.encode(self.words[-1]))
        return self.waiting.pop(0)


class Writer:
    def __init__(self, model: str) -> None:
        tokenizer = AutoTokenizer.from_pretrained(model)
        self.encode, self.end = cache(partial(tokenizer.encode, add_special_tokens=False)), tokenizer.eos_token_id
        self.network = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)

    def _together(self, cells: list[Any]) -> list[str]:
        texts = [Text(cell, self.encode) for cell in cells]

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            tokens = (text.next_token(each) for text, each in zip(texts, logits, strict=True))
            chosen = torch.tensor([[self.end if token is None else token] for token in tokens])
            return torch.zeros_like(logits).scatter(1, chosen, 1)

        start = torch.full((len(texts), 1), self.end)
        self.network.generate(
            start,
            attention_mask=torch.ones_like(start),
            logits_processor=[choose],
            max_new_tokens=MOST_TOKENS,
            pad_token_id=self.end,
        )
        return [text.whole or text.draft for text in texts]

    def write(self, cells: list[Any]) -> list[str]:
        return [text for first in range(0, len(cells), BATCH) for text in self._together(cells[first : first + BATCH])]


writer_of = cache(Writer)  # each sample of a synthesizer asks for it again


class Plugin:
    """Whatever samples the fitted model must register it too."""

    @sdv_tabddpm.hookimpl
    def tabddpm_text_model(self) -> dict[str, Any]:
        return {"plugin": PLUGIN}

    @tabddpm_onnx.hookimpl
    def tabddpm_decoder(self, description: dict[str, Any]) -> Writer | None:
        return writer_of(MODEL) if description["plugin"] == PLUGIN else None


if __name__ == "__main__":
    for package in (sdv_tabddpm, tabddpm_onnx):
        package.plugin_manager().register(Plugin())
    sdv_tabddpm.synthesize(*sys.argv[1:3])
