"""Handles and emoji."""

import polars as pl
import pytest

from bitsift import TermCounter
from bitsift.documents.text.tokenizer import tokenize
from tests.documents.corpora import make_tickets

FAMILY = "👨\u200d👩\u200d👧"
SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


def list_tokens(text):
    tokens = tokenize(pl.Series([text]))
    return tokens.words.gather(tokens.ids).to_list()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@AcmeHelp my #parcel is late", "my parcel is late"),
        (".@acme_uk@acme-us (@José) late", "late"),
        ("ask @ann.example.social or @bo@example.org.", "ask or"),
        ("mail ann@example.org today", "mail today"),
        ("meet @ noon, p@ss", "meet noon p ss"),
        ("你好@acme退款", "你好 退款"),
        ("@Override, `@cache` or @app.route('/')", "override cache or app route"),
        ("@property_news @propertynews hello", "hello"),
    ],
)
def test_handles_are_removed(text, expected):
    assert list_tokens(text) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("great😍😍🍕food", ["great", "😍", "😍", "🍕", "food"]),
        ("👍🏽👍 ❤\ufe0f❤", ["👍", "👍", "❤", "❤"]),
        (f"{FAMILY}{FAMILY}\u200d", [FAMILY, FAMILY]),
        ("🏃🏽\u200d♀\ufe0f", ["🏃\u200d♀"]),
        (f"🇩🇪🇫🇷{SCOTLAND}🇩", ["🇩🇪", "🇫🇷", SCOTLAND, "🇩"]),
        ("寿司🍣寿司", ["寿司", "🍣", "寿司"]),
        ("© ® ▪ ↔ # * → €", []),
    ],
)
def test_each_emoji_is_one_token(text, expected):
    assert list_tokens(text) == expected


def test_emoji_are_terms_and_accepted_in_word_lists():
    counter = TermCounter(stem=True, stop_words=["👍🏽"]).fit(["🍕 ⚽ 👍", "🌧\ufe0f"])
    assert set(counter.vocabulary_) == {"🍕", "⚽", "🌧"}


def test_trailing_emoji_are_not_boilerplate():
    texts = [f"{text} {'😡😡' * (index % 2)}" for index, text in enumerate(make_tickets()[0])]
    assert "😡" in TermCounter().fit(texts).vocabulary_
