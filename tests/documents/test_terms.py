import numpy as np
import polars as pl
import pytest

from bitsift import InputError, TermCounter, load, save
from bitsift.documents.features.term_selection import count_terms
from bitsift.documents.features.term_settings import TermSettings
from bitsift.documents.text.tokenizer import tokenize
from tests.documents.corpora import TOPIC_WORDS, make_tickets

FOOTERS = (
    "This message is confidential and intended solely for the named recipient. If you received it "
    "in error, notify the sender and destroy every copy.",
    "Sent from my iPhone",
)


def fit_words(*texts, **settings):
    return TermCounter(**settings).fit(texts).get_feature_names_out().tolist()


def test_content_words_and_negations_are_not_stop_words():
    words = fit_words(
        "Too much interest on my bill", "system is down", "It doesn’t work, no refund"
    )
    assert words == ["bill", "doesn't", "down", "interest", "no", "refund", "system", "work"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("हिन्दी किताबें", ["किताबें", "हिन्दी"]),
        ("北京大学", ["京大", "北京", "大学"]),
        ("猫 iPhoneケース", ["iphone", "ケー", "ース", "猫"]),
        ("Cafe\u0301 CAFÉ Ｃａｆé", ["café"]),
        ("İstanbul ΟΔΟΣ", ["istanbul", "οδος"]),
        ("C++ and C# and Drake's mod_rewrite 2024", ["and", "c#", "c++", "drake", "mod_rewrite"]),
        ("l'école", ["école"]),
    ],
)
def test_tokenization_handles_script(text, expected):
    assert fit_words(text, language="none") == expected


def test_language_is_detected_or_given():
    text = "Der Zug ist nicht pünktlich und die Tür des Wagens war kaputt"
    expected = ["kaputt", "nicht", "pünktlich", "tür", "wagens", "zug"]
    assert fit_words(text) == fit_words(text, language="German") == expected
    assert "die" in fit_words(text, language="en")
    with pytest.raises(InputError, match="klingon"):
        fit_words(text, language="klingon")


def test_stem_is_displayed_as_most_frequent_word():
    counter = TermCounter(stem=True).fit(["batteries batteries battery", "charging"])
    assert counter.get_feature_names_out().tolist() == ["batteries", "charging"]
    assert counter.transform(["Battery charged, charges"]).toarray().tolist() == [[1, 2]]


def test_stop_words_and_keep_words_modify_vocabulary():
    assert fit_words("films and reels", stop_words="film", stem=True) == ["reels"]
    assert fit_words("the IT desk, error 404", stop_words=["Desk"], keep_words=["IT", "404"]) == [
        "404",
        "error",
        "it",
    ]


def test_max_words_keeps_most_informative_words():
    texts = ["even even even left left", "even even even right right"]
    assert fit_words(*texts, max_words=2, language="none") == ["left", "right"]


def test_markup_links_and_mail_headers_are_removed():
    text = (
        '<div class="mail"><p>Parcel&nbsp;lost</p><style>p {color: red}</style></div> '
        "https://example.org/track?id=7 ann@example.org\nSent: Monday\nTo: Bo\n"
        "if lo < hi and up > top"
    )
    assert fit_words(text) == ["lo", "lost", "parcel", "top"]


def test_transform_matches_fit_transform_before_and_after_saving(tmp_path):
    texts = [f"{text}\n\n{FOOTERS[0]}" for text in make_tickets()[0]]
    counter = TermCounter(stem=True, stop_words={"tax"})
    counts = counter.fit_transform(texts)
    save(counter, tmp_path / "counter.bitsift")
    for transformer in (counter, load(tmp_path / "counter.bitsift")):
        assert (transformer.transform(texts) != counts).nnz == 0


@pytest.mark.parametrize("separator", ["\n\n", "\n-- \n", " "])
def test_footers_are_excluded_and_listed(separator):
    texts = make_tickets()[0]
    with_footers = [text + separator + [*FOOTERS, ""][i % 3] for i, text in enumerate(texts)]
    expected, actual = (
        count_terms(pl.Series(corpus), TermSettings()) for corpus in (texts, with_footers)
    )
    assert actual.vocabulary.words.equals(expected.vocabulary.words)
    assert (actual.counts != expected.counts).nnz == 0
    assert sorted(actual.passages["passage"]) == sorted(footer.rstrip(".") for footer in FOOTERS)
    assert actual.passages["share"].to_list() == pytest.approx([1 / 3, 1 / 3])
    assert "iphone" in fit_words(*with_footers, keep_boilerplate=True)


@pytest.mark.parametrize("footer", ["", "\n\n" + FOOTERS[0]])
def test_template_sentences_are_kept_if_they_are_the_whole_message(footer):
    sentences = [
        "I cannot log in to my account any more",
        "The parcel arrived late and was damaged",
    ]
    texts = [f"{sentences[i % 2]}. Order {1000 + i}.{footer}" for i in range(100)]
    words = fit_words(*texts)
    assert {"account", "parcel", "damaged"} <= set(words)
    assert "confidential" not in words


def test_repeated_subject_line_is_kept_and_banner_is_excluded():
    texts, labels = make_tickets()
    banner = "Caution: external mail, beware of attachments\n"
    subject_lines = {
        "billing": "Money trouble\n",
        "login": "Access trouble\n",
        "delivery": "Post trouble\n",
    }
    texts = [banner * (i % 2) + subject_lines[labels[i]] + text for i, text in enumerate(texts)]
    words = fit_words(*texts)
    assert "attachments" not in words
    assert {"money", "access", "post"} <= set(words)


@pytest.mark.parametrize(
    "separator",
    [
        "\n\nOn 3 May 2024, Support wrote:\n> ",
        "\n-----Original Message-----\n",
        "\nFrom: Ann\nSent: Monday\n",
        "<blockquote>",
    ],
)
def test_quotes_are_counted_only_if_related_to_replies(separator):
    texts, labels = make_tickets()
    unrelated = make_tickets(180, ["device"], seed=1)[0]
    assert "battery" not in fit_words(
        *(reply + separator + quote for reply, quote in zip(texts, unrelated, strict=True))
    )
    related = [
        f"{reply}{separator}{make_tickets(1, [labels[i]], seed=i)[0][0]}"
        for i, reply in enumerate(texts)
    ]
    assert (
        TermCounter().fit_transform(related).sum() == 2 * TermCounter().fit_transform(texts).sum()
    )


def test_duplicates_do_not_increase_document_frequency():
    assert "splendid" not in fit_words(*make_tickets()[0], *["All splendid"] * 300)
    assert set(TOPIC_WORDS["login"].split()) <= set(fit_words(*make_tickets()[0]))


@pytest.mark.parametrize("texts", [["the", "of 12"], [], "one text", [1, 2], np.ones((2, 2))])
def test_input_without_usable_documents_raises(texts):
    with pytest.raises(InputError):
        TermCounter().fit(texts)


@pytest.mark.parametrize("layout", ["{problem}\n\n{noise}", "{noise}\n{problem}"])
def test_repeated_line_is_kept_if_remaining_text_has_no_structure(layout):
    problems = ["Printer not responding", "Disk quota exceeded", "Certificate has expired"]
    noise = make_tickets(n_topic_words=0)[0]
    texts = [layout.format(problem=problems[i % 3], noise=text) for i, text in enumerate(noise)]
    assert {"printer", "quota", "certificate"} <= set(fit_words(*texts))


def test_footer_is_detected_despite_varying_numbers():
    texts = make_tickets()[0]
    footer = "\nOrder ref {0}, customer account A{0}7, priority normal"
    with_footers = [text + footer.format(i) * (i % 2) for i, text in enumerate(texts)]
    assert fit_words(*with_footers) == fit_words(*texts)


def test_forwarded_message_under_short_note_is_kept():
    notes = make_tickets(n_topic_words=0, n_noise_words=4)[0]
    texts = [
        f"{reply}\n-----Original Message-----\n{quote}"
        for reply, quote in zip(notes, make_tickets(seed=1)[0], strict=True)
    ]
    assert "invoice" in fit_words(*texts)


def test_non_answer_is_empty_and_header_like_prose_is_kept():
    texts = ["No comment.", "N/A", "no comment field is shown", "Note\nTo: whoever handles refunds"]
    assert TermCounter().fit_transform(texts).sum(axis=1).tolist() == [0, 0, 4, 3]


def test_spanish_content_words_are_not_stop_words():
    text = "No puedo entrar en la cuenta de mi trabajo, y el sistema va mal"
    assert {"no", "cuenta", "trabajo", "sistema", "mal"} <= set(fit_words(text))
    assert "de" not in fit_words(text)


def test_batched_counts_match_single_batch(monkeypatch):
    texts = pl.Series([f"{text}\n\n{FOOTERS[0]}" for text in make_tickets(300)[0]])
    expected = count_terms(texts, TermSettings())
    for module in ("features.term_selection", "features.vocabulary"):
        monkeypatch.setattr(f"bitsift.documents.{module}.BATCH_BYTES", 80_000)
    monkeypatch.setattr("bitsift.documents.features.term_selection._SAMPLE_DOCUMENTS", 200)
    batched = count_terms(texts, TermSettings())
    assert (batched.counts != expected.counts).nnz == 0
    assert batched.sample_tokens.ids.size == tokenize(texts.gather(batched.sample_indices)).ids.size
