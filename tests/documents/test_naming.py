"""Names of themes: their wording, uniqueness and privacy, the use of an encoder, and `namer`."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import polars as pl
import pytest

from bitsift.data.errors import InputError
from bitsift.documents.clustering.keywords import KeywordExtractor
from bitsift.documents.features.term_selection import count_terms, is_first_occurrence
from bitsift.documents.features.term_settings import TermSettings
from bitsift.documents.naming import theme_sample
from bitsift.documents.naming.api import Namer, ThemeSummary, name_themes
from bitsift.documents.naming.name_selection import Embed


def make_word(number: int) -> str:
    """Return a different pseudo-word for each number."""
    return "zq" + "".join("bcdfghjklm"[int(digit)] for digit in str(number))


def vary_texts(templates: Sequence[str], count: int = 30) -> list[str]:
    """Return distinct texts that cycle through `templates` and end in a word that none shares."""
    offset = sum(map(ord, templates[0])) * 1000
    return [f"{templates[i % len(templates)]}, {make_word(offset + i)}" for i in range(count)]


def get_names(
    groups: Sequence[Sequence[str]],
    levels: Sequence[Sequence[int]] | None = None,
    *,
    embed: Embed | None = None,
    embeds_documents: bool = True,
    namer: Namer | None = None,
    keep_boilerplate: bool = True,
) -> list[list[str]]:
    """Name the themes, given each group's theme in each level; by default a group is a theme."""
    texts = pl.Series([text for group in groups for text in group])
    sizes = list(map(len, groups))
    labels = [np.repeat(level, sizes) for level in levels or [list(range(len(groups)))]]
    settings = TermSettings(stem=True, keep_boilerplate=keep_boilerplate)
    term_counts = count_terms(texts, settings, keep_frequent_texts=True, n_jobs=1)
    weights = is_first_occurrence(texts).astype(float)
    extractor = KeywordExtractor(term_counts, weights)
    embeddings = None
    if embed is not None and embeds_documents:
        embeddings = np.arange(len(texts)), embed(texts.to_list())
    with np.errstate(invalid="ignore"):  # A theme may have no words.
        top_words = [extractor.find_top_words(level, 10) for level in labels]
    return name_themes(
        labels,
        top_words,
        texts,
        term_counts,
        weights,
        embed=embed,
        document_embeddings=embeddings,
        namer=namer,
    )


@dataclasses.dataclass
class PatternEncoder:
    """An encoder with one dimension per regular expression, and one for all other strings."""

    patterns: Sequence[str]
    calls: list[list[str]] = dataclasses.field(default_factory=list)

    def __call__(self, strings: list[str]) -> np.ndarray:
        self.calls.append(strings)
        matches = np.array(
            [[bool(re.search(p, s.lower())) for p in self.patterns] for s in strings]
        )
        return np.column_stack([matches, ~matches.any(axis=1)]).astype(np.float32)


OTHER = vary_texts(["Where is the nearest branch", "I am at the nearest branch"])
DECLINED = vary_texts(["My card payment was declined", "Why are my card payments declined"])
PENDING = vary_texts(["My card payment is pending", "Her card payment was pending"])


@pytest.mark.parametrize(
    ("templates", "expected"),
    [
        (["My card payment was declined", "The card payment is declined"], "Card payment declined"),
        (
            [
                "How do I change my PIN",
                "I want to change the PIN",
                "change the pin",
                "change my pin",
            ],
            "Change PIN",
        ),
        (["My card is not working", "The card isn't working"], "Card not working"),
        (["My card does not work", "The card doesn't work"], "Card doesn't work"),
        (["The parcel hasn't arrived", "My parcel has not arrived"], "Parcel not arrived"),
        (["Is there a top-up limit", "What is the top-up limit"], "Top-up limit"),
        (["Can I use Apple Pay", "They use Apple Pay"], "Use Apple Pay"),
        (["Where is the iPhone charger", "It is an iPhone charger"], "iPhone charger"),
        (["What is the source of funds", "It is my source of funds"], "Source of funds"),
        (["How long does a transfer take"], "How long does transfer take"),
        (["WRONG EXCHANGE RATE", "It is the wrong exchange rate"], "Wrong exchange rate"),
        (["A Wrong Exchange Rate", "It is the wrong exchange rate"], "Wrong exchange rate"),
    ],
)
def test_name_is_the_common_phrase(templates, expected):
    assert get_names([vary_texts(templates), OTHER]) == [[expected, "Nearest branch"]]


def test_phrase_does_not_cross_a_clause_or_drop_a_negation():
    [[name, _]] = get_names([vary_texts(["It is never reliable. Speakers, all of them"]), OTHER])
    assert name == "Never reliable"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (
            ["Es ist eine falsche Rechnung", "Das war die falsche Rechnung"],
            ["Wir haben einen Termin in Wien", "Wann ist der Termin in Wien"],
            ["Falsche Rechnung", "Termin in Wien"],
        ),
        (
            ["Es mi tarjeta de crédito", "Tengo una tarjeta de crédito"],
            ["Hay un pedido cancelado", "Este es el pedido cancelado"],
            ["Tarjeta de crédito", "Pedido cancelado"],
        ),
        (
            ["У меня карта не работает", "Почему карта не работает"],
            ["Это очень быстрая доставка", "Там была быстрая доставка"],
            ["Карта не работает", "Быстрая доставка"],
        ),
        (
            ["信用卡被盗了", "我的信用卡被盗", "昨天信用卡被盗啊"],
            ["快递太慢了", "你们快递太慢", "这家快递太慢啊"],
            ["信用卡被盗", "快递太慢"],
        ),
    ],
)
def test_other_languages(first, second, expected):
    assert get_names([vary_texts(first), vary_texts(second)]) == [expected]


def test_parent_covers_its_children_and_an_only_child_shares_its_name():
    coarse, fine = get_names([DECLINED, PENDING, OTHER], [[0, 0, 1], [0, 1, 2]])
    assert coarse == ["Card payment", "Nearest branch"]
    assert fine == ["Card payment declined", "Card payment pending", "Nearest branch"]


def test_parent_of_unrelated_children_is_named_with_both():
    groups = [
        vary_texts(["It is about my mortgage"], 40),
        vary_texts(["Where is my pension"]),
        OTHER,
    ]
    assert get_names(groups, [[0, 0, 1], [0, 1, 2]])[0][0] == "Mortgage and pension"


def test_names_of_indistinguishable_themes_are_unique():
    texts = vary_texts(["A refund"], 60)
    [names] = get_names([texts[:20], texts[20:40], texts[40:]])
    assert sorted(names) == ["Refund", "Refund (2)", "Refund (3)"]


def test_single_theme_and_unlabeled_documents():
    assert get_names([PENDING]) == [["Card payment pending"]]
    assert get_names([OTHER, PENDING], [[-1, 0]]) == [["Card payment pending"]]


def test_tiny_corpus_uses_phrases_of_one_document():
    groups = [["The battery died", "A weak battery"], ["Late delivery", "It is a late delivery"]]
    [[first, second]] = get_names(groups)
    assert "battery" in first.lower()
    assert second == "Late delivery"


def test_much_repeated_text_names_its_theme():
    groups = [["Very poor performance"] * 200, PENDING, OTHER]
    assert get_names(groups)[0][0] == "Poor performance"


def test_theme_without_words_is_numbered():
    assert get_names([PENDING, OTHER, ["12345", "...", ""]])[0][2] == "Theme 3"


def test_emoji_name_only_a_theme_without_words():
    groups = [vary_texts(["🔥🔥 the late delivery 🔥"]), vary_texts(["😍"])]
    assert get_names(groups) == [["Late delivery", "😍"]]


def test_corpus_without_phrases_falls_back_to_top_words():
    groups = [vary_texts(["Thought"]), vary_texts(["Things"])]
    assert get_names(groups, namer=lambda summary: summary.default_name) == [["Thought", "Things"]]


@pytest.mark.parametrize("copy_count", [1, 3])
def test_phrase_of_one_document_is_not_a_name(copy_count):
    # Each word is in the vocabulary, but only one document has them in sequence.
    secret = ["Alice Smith bankrupt. Alice Smith bankrupt"] * copy_count
    others = [*OTHER, "Smith, Alice", "Bankrupt"]
    assert get_names([PENDING, others, secret])[0][2] in {"Alice", "Smith", "Bankrupt"}


def test_addresses_handles_and_boilerplate_are_not_names():
    address = "https://refunds.example.org/refund-portal refund.desk@example.org @helpdesk"
    footer = "\nKind regards from the Acme Premium Helpdesk team"
    rng = np.random.default_rng(0)
    filler = [", ".join(map(make_word, rng.choice(300, 6))) for _ in range(60)]
    groups = [
        [f"{words}, a late delivery {address}{footer}" for words in filler[:30]],
        [f"{words}, the nearest branch" for words in filler[30:]],
    ]
    encoder = PatternEncoder(["acme|helpdesk|refund|example|regards"])
    names = get_names(groups, embed=encoder, embeds_documents=False, keep_boilerplate=False)
    assert not re.search(encoder.patterns[0], str([names, encoder.calls]).lower())


def test_encoder_ranks_the_phrases_in_one_call():
    groups = [vary_texts(["Good morning. A lost wallet", "Good morning. A stolen purse"]), OTHER]
    assert get_names(groups)[0][0] == "Good morning"
    encoder = PatternEncoder(["lost wallet|stolen purse", "branch"])
    assert get_names(groups, embed=encoder)[0][0] in {"Lost wallet", "Stolen purse"}
    _, strings = encoder.calls
    assert len(strings) == len(set(strings))


def test_theme_of_long_documents_is_named_by_its_field():
    rng = np.random.default_rng(0)

    def write_articles(common: str, rare: str) -> list[str]:
        fillers = (", ".join(map(make_word, rng.choice(400, 70))) for _ in range(40))
        return [f"{common}. {rare * (i % 4 == 0)}. {filler}" for i, filler in enumerate(fillers)]

    groups = [
        write_articles("It was Jonny Wilkinson in the scrum", "It is about rugby"),
        write_articles("It was the minister in an election", "It is about politics"),
    ]
    encoder = PatternEncoder(["rugby|scrum|wilkinson", "politics|minister|election"])
    assert get_names(groups, embed=encoder, embeds_documents=False) == [["Rugby", "Politics"]]
    assert len(encoder.calls) == 1


def test_sample_is_bounded_and_represents_small_themes():
    labels = np.repeat([0, 1], [99_980, 20])
    forest = theme_sample.ThemeForest.from_labels([labels], [2])
    texts = pl.int_range(len(labels), eager=True).cast(pl.String)
    sample = theme_sample.sample_themes(forest, texts, np.ones(len(labels)))
    assert len(sample.documents) < 5100
    assert np.bincount(sample.leaves)[1] == 12
    np.testing.assert_allclose(np.bincount(sample.leaves, sample.masses), [99_980, 20])


def test_namer_receives_each_theme_once_after_its_parent():
    summaries: list[ThemeSummary] = []

    def record_summary(summary: ThemeSummary) -> str:
        summaries.append(summary)
        return f" {summary.default_name.upper()}\n issues "

    names = get_names([DECLINED, PENDING, OTHER], [[0, 0, 1], [0, 1, 2]], namer=record_summary)
    assert names[0] == ["CARD PAYMENT issues", "NEAREST BRANCH issues"]
    assert [(s.level, s.size) for s in summaries] == [(0, 60), (0, 30), (1, 30), (1, 30), (1, 30)]
    parent, _, declined, _, _ = summaries
    assert parent.parent_name is None
    assert set(parent.documents) & set(DECLINED)
    assert set(parent.documents) & set(PENDING)
    assert declined.parent_name == "CARD PAYMENT issues"
    assert declined.sibling_names == ("Card payment pending",)
    assert "declined" in " ".join(declined.top_words)
    assert len(set(declined.documents) & set(DECLINED)) == 5


def test_duplicate_names_of_a_namer_are_numbered():
    replies = iter(["Cards", "cards", "Cards (2)"])
    names = get_names([DECLINED, PENDING, OTHER], namer=lambda _: next(replies))
    assert names == [["Cards", "cards (2)", "Cards (2) (2)"]]


@pytest.mark.parametrize("reply", [None, "", " \n", 3, ["Cards"]])
def test_invalid_name_of_a_namer_is_an_error(reply):
    with pytest.raises(InputError, match=r"`namer` must return a non-empty .* theme 0 of level 0"):
        get_names([PENDING, OTHER], namer=lambda _: reply)
