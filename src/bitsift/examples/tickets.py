"""Synthetic support tickets, for ``bitsift cluster --example`` and ``bitsift assign --example``."""

import random
import re
import tomllib
from collections.abc import Iterator
from datetime import date
from importlib.resources import files
from itertools import cycle
from typing import NotRequired, TypedDict

import polars as pl

from bitsift.data.corpus import Corpus

#: The subpackage that `split_ticket_corpus` excludes from the training documents.
UNSEEN_SUBPACKAGE = "calendar"

_YEAR, _MONTHS, _PEAK_WEIGHT = 2026, range(1, 7), 6
_CHANNELS = ("email", "chat", "web form")
_CHANNEL_WEIGHTS = frozendict(billing=(6, 2, 2), login=(2, 7, 1))
_DEFAULT_CHANNEL_WEIGHTS = (3, 3, 4)
_DETAIL_PROBABILITY, _CONTEXT_PROBABILITY = 0.55, 0.6


class _Intent(TypedDict):
    """One table of tickets.toml."""

    count: int
    requests: str
    details: str
    peak_month: NotRequired[int]


def generate_ticket_corpus() -> Corpus:
    """Generate the help desk of a fictional online workspace, with a fixed seed.

    Returns
    -------
    Corpus
        Distinct tickets in date order. The known label is `intent`, and `subpackage` groups the
        intents by part of the product. The other columns are `id`, `opened`, `channel` and `text`.
    """
    grammar = tomllib.loads(
        (files("bitsift.examples") / "tickets.toml").read_text(encoding="utf-8")
    )
    contexts: dict[str, str] = grammar.pop("contexts")
    rng, rows = random.Random(0), []
    for subpackage, intents in grammar.items():
        channel_weights = _CHANNEL_WEIGHTS.get(subpackage, _DEFAULT_CHANNEL_WEIGHTS)
        for name, intent in intents.items():
            weights = [_PEAK_WEIGHT if m == intent.get("peak_month") else 1 for m in _MONTHS]
            for text in _generate_texts(intent, contexts.get(subpackage, "").splitlines(), rng):
                opened = date(_YEAR, rng.choices(_MONTHS, weights)[0], rng.randint(1, 28))
                channel = rng.choices(_CHANNELS, channel_weights)[0]
                rows.append((opened, channel, subpackage, name, text))
    rng.shuffle(rows)
    frame = pl.DataFrame(rows, ["opened", "channel", "subpackage", "intent", "text"], orient="row")
    typed = frame.sort("opened", maintain_order=True).with_row_index("id", offset=1001)
    raw = typed.cast(pl.String)
    return Corpus(
        raw["text"],
        raw["id"],
        raw["intent"],
        raw,
        typed,
        "synthetic support tickets",
        guesses=("These tickets are synthetic: a model wrote their phrases.",),
    )


def _generate_texts(intent: _Intent, contexts: list[str], rng: random.Random) -> Iterator[str]:
    """Yield `count` distinct texts. Each pair of a request and a detail is used at most once."""
    requests, details = intent["requests"].splitlines(), intent["details"].splitlines()
    unused_details = {request: rng.sample(details, len(details)) for request in requests}
    texts: set[str] = set()
    for request in cycle(requests):
        sentences = [request]
        if unused_details[request] and rng.random() < _DETAIL_PROBABILITY:
            sentences.append(unused_details[request].pop())
        if contexts and rng.random() < _CONTEXT_PROBABILITY:
            sentences.append(rng.choice(contexts))
        text = re.sub(
            r"\{(.*?)\}", lambda match: rng.choice(match[1].split("|")), " ".join(sentences)
        )
        if text not in texts:
            texts.add(text)
            yield text
        if len(texts) == intent["count"]:
            return


def split_ticket_corpus(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """Split the example corpus to demonstrate `assign_documents`.

    Parameters
    ----------
    corpus
        The output of `generate_ticket_corpus`.

    Returns
    -------
    train, held_out : Corpus
        The held-out part has every fourth ticket, and all those of `UNSEEN_SUBPACKAGE`.
    """
    subpackages = corpus.get_values("subpackage", "corpus")
    is_fourth = pl.int_range(len(corpus), eager=True) % 4 == 0
    is_held_out = is_fourth | (subpackages == UNSEEN_SUBPACKAGE)
    return corpus.filter(~is_held_out, "training"), corpus.filter(is_held_out, "held out")
