"""Stop words and stemming, in corpora of one and of several languages."""

import numpy as np
import polars as pl
import pytest

from bitsift import TermCounter, load, save
from bitsift.documents.features.term_selection import count_terms
from bitsift.documents.features.term_settings import TermSettings
from bitsift.documents.features.vocabulary import Vocabulary
from bitsift.documents.text.languages import LANGUAGE_NAMES, get_stop_words, stem_words
from bitsift.documents.text.tokenizer import tokenize
from bitsift.migrations import migrate_state

ENGLISH = (
    "The {} and the {} were in the {} with a {} of {}",
    "war hat bin bad treaty troops wool bill bills billing hotel",
)
GERMAN = (
    "Die {} war bei der {} und ich bin mit dem {} auf das {} oder er hat eine {}",
    "rechnung rechnungen mahnung mahnungen konto frist kunde kunden hotel",
)


def make_texts(language, n_texts):
    template, words = language
    rng = np.random.default_rng(0)
    return [template.format(*rng.choice(words.split(), 5)) for _ in range(n_texts)]


MIXED_TEXTS = make_texts(ENGLISH, 80) + make_texts(GERMAN, 40)


def fit_vocabulary(texts, **settings):
    return count_terms(pl.Series(texts), TermSettings(**settings)).vocabulary


def list_counted_words(vocabulary, text):
    return sorted(vocabulary.words.gather(vocabulary.count_terms(pl.Series([text]))[0].indices))


@pytest.mark.parametrize("language", LANGUAGE_NAMES)
def test_stop_words_are_tokens(language):
    words = sorted(get_stop_words(language))
    assert len(words) >= 30
    assert set(words) == set(tokenize(pl.Series([" ".join(words)])).words)


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("id", "masalah baik waktu tidak"),
        ("de", "tag jahr zeit gut nicht kein uhr morgen"),
        ("nl", "goed weg niet geen"),
        ("pl", "dobrze rok nie"),
        ("sv", "bra dag tid inte"),
        ("tr", "iyi zaman değil"),
        ("vi", "tốt tiền không"),
        ("zh", "问题 时间 没有"),
    ],
)
def test_content_words_and_negations_are_not_listed(language, words):
    assert not get_stop_words(language) & set(words.split())


def test_indonesian_is_detected_and_keeps_content_words():
    texts = [f"Ini adalah {word} dengan paket yang saya pilih" for word in ("masalah", "waktu")]
    assert set(fit_vocabulary(texts).words) == {"masalah", "paket", "pilih", "waktu"}


@pytest.mark.parametrize("language", ["auto", "de,en"])
def test_homograph_is_counted_only_where_it_is_a_content_word(language):
    counter = TermCounter(language=language)
    counts = counter.fit_transform(MIXED_TEXTS).toarray()
    for word in ("war", "hat", "bin"):
        expected = [text.split().count(word) for text in MIXED_TEXTS[:80]] + [0] * 40
        assert counts[:, counter.vocabulary_[word]].tolist() == expected


def test_content_words_identify_language_of_new_document():
    vocabulary = fit_vocabulary(MIXED_TEXTS)
    assert list_counted_words(vocabulary, "war treaty") == ["treaty", "war"]
    assert list_counted_words(vocabulary, "Konto war") == ["konto"]


def test_quoted_foreign_function_words_are_not_counted():
    titles = ["Lord of the Rings", "Gone with the Wind", "Beauty and the Beast"]
    quoting = [
        text.replace("bei der", f"bei {titles[index % 3]} in der")
        for index, text in enumerate(make_texts(GERMAN, 6))
    ]
    assert not {"the", "of", "with"} & set(fit_vocabulary(MIXED_TEXTS + quoting).words)


def test_footer_does_not_determine_language_of_document():
    footer = (
        "\n\nThis message and all of its files are confidential, and they should only be read by "
        "those to whom it was addressed. If you have it in error then please tell us about that."
    )
    vocabulary = fit_vocabulary([text + footer for text in MIXED_TEXTS])
    assert list_counted_words(vocabulary, "Das Konto war" + footer) == ["konto"]
    assert list_counted_words(vocabulary, "The war treaty" + footer) == ["treaty", "war"]


def test_user_word_lists_apply_to_all_languages():
    vocabulary = fit_vocabulary(MIXED_TEXTS, stop_words=["war"], keep_words=["hat"])
    assert "war" not in vocabulary.words
    assert list_counted_words(vocabulary, "Er hat das Konto") == ["hat", "konto"]


def test_each_word_is_stemmed_in_its_own_language(tmp_path):
    counter = TermCounter(stem=True)
    counts = counter.fit_transform(MIXED_TEXTS)
    save(counter, tmp_path / "counter.bitsift")
    restored = load(tmp_path / "counter.bitsift")
    assert (restored.transform(MIXED_TEXTS) != counts).nnz == 0
    for words in ("bill bills billing billed", "kunde kunden kundes", "hotel hotels"):
        columns = restored.terms_.get_columns(pl.Series(words.split()))
        assert columns.min() == columns.max() >= 0
    assert set(counter.vocabulary_) <= set(f"{ENGLISH[1]} {GERMAN[1]}".split())


def test_format_1_state_counts_as_it_was_fitted():
    state = {
        "words": ["acme", "treaty"],
        "terms": ["acm", "treati"],
        "stemmer": "en",
        "stop_words": ["the", "war"],
        "passages": np.empty(0, np.uint64),
        "drop_quotes": False,
    }
    migrated = migrate_state("TermCounter", {"terms": state}, 1)["terms"]
    vocabulary = Vocabulary.from_state(Vocabulary.from_state(migrated).to_state())
    counts, unknown_counts = vocabulary.count_terms(pl.Series(["@acme the war treaties 🍕"]))
    assert counts.toarray().tolist() == [[1, 1]]
    assert unknown_counts.tolist() == [0]


@pytest.mark.parametrize(
    "change", [{"stemmer": "xx"}, {"tokenizer_version": 3}, {"language_indicators": {}}]
)
def test_corrupt_state_raises(change):
    with pytest.raises(ValueError, match="expected"):
        Vocabulary.from_state(fit_vocabulary(MIXED_TEXTS).to_state() | change)


def test_keep_word_is_displayed_and_keeps_its_inflections():
    texts = [*make_texts(ENGLISH, 80), "the zebras"]
    words = fit_vocabulary(texts, stem=True, keep_words=["billed", "billing", "zebra"]).words
    assert {"billing", "zebras"} <= set(words)
    assert "bill" not in words


def test_inflections_of_stop_word_are_excluded_in_fit_and_transform():
    texts = pl.Series(["films and filming", "film reels"])
    fitted = count_terms(texts, TermSettings(stem=True, stop_words=["film"], keep_words="filming"))
    counts, unknown_counts = fitted.vocabulary.count_terms(texts)
    assert fitted.vocabulary.words.to_list() == ["filming", "reels"]
    assert counts.toarray().tolist() == fitted.counts.toarray().tolist() == [[1, 0], [0, 1]]
    assert not unknown_counts.any()


@pytest.mark.parametrize("language", ["vi", "none"])
def test_language_without_stemmer_counts_whole_words_without_note(language):
    fitted = count_terms(pl.Series(["bill bills"]), TermSettings(stem=True, language=language))
    assert fitted.vocabulary.words.to_list() == ["bill", "bills"]
    assert fitted.notes == ()


def test_stemmers_leave_unspaced_scripts_and_emoji_unchanged():
    words = tokenize(pl.Series(["北京大学 ケース ภาษาไทย 🍕 🇩🇪"])).words
    assert all(stem_words(words, language).equals(words) for language in LANGUAGE_NAMES)
