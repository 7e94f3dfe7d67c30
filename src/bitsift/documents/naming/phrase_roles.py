"""The role of each token in a phrase: content, negation, particle, connector or omitted word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from bitsift.documents.features.vocabulary import Vocabulary, strip_clitics
from bitsift.documents.naming.theme_sample import ThemeSample
from bitsift.documents.text.languages import get_stop_words
from bitsift.documents.text.tokenizer import UNSPACED_LETTER, Tokens, tokenize
from bitsift.documents.text.tokenizer_kernels import ADJACENT, BOUNDARY_MASK

#: The first three roles identify a phrase. A CONNECTOR is shown between them, and the next three
#: roles are omitted. A phrase contains no BREAK, which is a function word, and no UNKNOWN word.
CONTENT, NEGATION, PARTICLE, CONNECTOR, DETERMINER, AUXILIARY, ADVERB, BREAK, UNKNOWN = range(9)

NEGATION_CODE = 1

#: Nouns for whole fields. Articles seldom mention their own field, so its name needs a prior.
_SUBJECT_NOUNS = """
    agriculture architecture art astronomy athletics aviation banking baseball basketball biology
    business cars chemistry climate computing cooking cricket crime culture cycling defence defense
    economy education energy engineering entertainment environment fashion film finance fitness
    food football gaming gardening golf graphics hardware health history hockey housing immigration
    insurance law literature marketing mathematics media medicine motorcycles movies music
    philosophy photography physics politics psychology religion retail rugby science security soccer
    software space sport sports technology television tennis theatre tourism trade transport travel
    weather
    bildung energie forschung fußball gesundheit justiz kultur kunst literatur medien medizin musik
    politik raumfahrt technik technologie tourismus umwelt verkehr wirtschaft wissenschaft
    cinéma économie éducation environnement musique politique santé
    ciencia cine cultura deporte deportes economía educación fútbol música política salud tecnología
    calcio economia esporte futebol musica politica saúde scienza tecnologia
"""
SUBJECT_NOUNS = frozenset(_SUBJECT_NOUNS.split())

_ENGLISH_WORDS = {
    NEGATION: """
        not no never cannot can't cant couldn't don't dont doesn't doesnt didn't didnt won't wont
        wouldn't isn't isnt aren't wasn't weren't hasn't hasnt haven't havent hadn't
    """,
    PARTICLE: "up ups out off down back",
    CONNECTOR: "about against and as at between by for from in into of on to too via with without",
    DETERMINER: "a an the my your our his her their its this these those some any another",
    AUXILIARY: "is are was were be been being has have had do does did will would can could",
    ADVERB: "very really still just also already always ever even yet",
    # Verbs of asking and reporting, and other words that are frequent in a theme by style alone.
    BREAK: """
        able according actually anymore know knew let's like lot lots need needed needs ok okay
        possible said say saying says seem seemed seems tell thing things think thought told tried
        try trying want wanted wants way wondering mr mrs ms rt
    """,
}
_ENGLISH_ROLES = {word: role for role, words in _ENGLISH_WORDS.items() for word in words.split()}
_OTHER_NEGATIONS = (
    "nicht kein keine keinen nie no nunca pas jamais non não не нет niet geen ikke inte"
)
#: "Card hasn't arrived" is shown as "Card not arrived", but "Card does not work" needs its verb.
_SHOWN_AS_NOT = "isn't isnt aren't wasn't weren't hasn't hasnt haven't havent hadn't"
_NEGATED_AUXILIARIES = {"do": "don't", "does": "doesn't", "did": "didn't"}
_NEGATED_AUXILIARIES |= {"will": "won't", "would": "won't", "can": "can't", "could": "can't"}
#: The connectors that often precede a verb.
_VERB_MARKERS = "and to too und zu sie er es ich wir man hat sich se que y et qui il on e che te и"
_MAX_CONNECTOR_LENGTH = 4
#: Boilerplate is recognized by windows of this many tokens, so a truncated one may be missed.
_TRUNCATED_TOKENS = 6


@dataclass(frozen=True)
class TaggedTokens:
    """A token stream with one value per token in each attribute.

    Attributes
    ----------
    words, shown
        The word, and the string that it adds to a phrase, including any space before it.
    documents, roles
        The index of the document in the sample, and the role.
    columns
        The column of a CONTENT token in the vocabulary, else -1.
    codes
        A positive number that is equal for the inflections of a word and for all negations.
    is_linked
        Whether the token continues the clause of the previous one.
    is_english, is_unspaced
        Whether its document is in English, and whether it is a bigram of an unspaced script.
    """

    words: pl.Series
    shown: pl.Series
    documents: np.ndarray
    roles: np.ndarray
    columns: np.ndarray
    codes: np.ndarray
    is_linked: np.ndarray
    is_english: np.ndarray
    is_unspaced: np.ndarray

    @cached_property
    def is_shown(self) -> np.ndarray:
        """A mask of the tokens that a phrase does not omit."""
        return self.roles <= CONNECTOR

    def follows_noun_marker(self, indices: np.ndarray) -> np.ndarray:
        """Return a mask of the `indices` that follow an article or a preposition."""
        is_marker = np.isin(self.roles[indices - 1], (DETERMINER, CONNECTOR))
        words = self.words.gather(np.maximum(indices - 1, 0))
        is_marker &= ~words.is_in(_VERB_MARKERS.split()).to_numpy() & self.is_linked[indices]
        return is_marker

    def is_inverted_subject(self, indices: np.ndarray) -> np.ndarray:
        """Return a mask of the `indices` that follow words such as "when will my"."""
        words = self.words.gather(np.maximum(indices - 2, 0))
        is_modal = words.is_in([*_NEGATED_AUXILIARIES, "should"]).to_numpy()
        is_subject: np.ndarray = is_modal & (self.roles[indices - 1] == DETERMINER)
        return is_subject


def tag_tokens(sample: ThemeSample, vocabulary: Vocabulary) -> TaggedTokens:
    """Tokenize the sample and assign each token its role.

    Parameters
    ----------
    sample
        The documents.
    vocabulary
        Only its terms are content, and its boilerplate is excluded.

    Returns
    -------
    TaggedTokens
    """
    tokens = tokenize(sample.texts, n_jobs=1, version=vocabulary.tokenizer_version)
    ids, documents = tokens.ids, tokens.get_document_indices()
    columns = vocabulary.get_token_columns(tokens)
    roles, is_english = _assign_roles(tokens, columns, vocabulary)
    is_near_end = np.arange(len(ids)) >= tokens.offsets[1:][documents] - _TRUNCATED_TOKENS
    is_excluded = vocabulary.boilerplate.mask_tokens(tokens)
    roles[is_excluded | (is_near_end & sample.is_truncated[documents])] = UNKNOWN
    is_unspaced = tokens.words.str.contains(f"^{UNSPACED_LETTER}").to_numpy()[ids]
    is_linked = (tokens.boundaries & BOUNDARY_MASK) == ADJACENT
    shown = (" " + tokens.words).gather(ids)
    if is_unspaced.any():
        overlaps, suffixes = _find_overlapping_bigrams(tokens, is_unspaced)
        is_linked[overlaps] = True
        shown = shown.scatter(overlaps, suffixes)
    words = tokens.words.gather(ids)
    roles[_find_essential_auxiliaries(words, roles)] = BREAK
    shown = _normalize_negations(words, shown, np.flatnonzero((roles == NEGATION) & is_english))
    shown = _retain_questions(words, shown, roles, is_linked)
    particle_codes = tokens.words.str.head(2).hash().to_numpy()[ids]
    columns = np.where(roles == CONTENT, columns, -1)
    codes = np.where(
        roles == PARTICLE, particle_codes, (columns + 1 + NEGATION_CODE).astype(np.uint64)
    )
    return TaggedTokens(
        words, shown, documents, roles, columns, codes, is_linked, is_english, is_unspaced
    )


def _assign_roles(
    tokens: Tokens, columns: np.ndarray, vocabulary: Vocabulary
) -> tuple[np.ndarray, np.ndarray]:
    """Return each token's role, given its column, and whether its document is in English.

    Other languages keep their short function words, which leaves their phrases grammatical.
    """
    words, ids, documents = tokens.words, tokens.ids, tokens.get_document_indices()
    bare_words, lengths = strip_clitics(words), words.str.len_chars().to_numpy()
    has_letter = words.str.contains(r"\p{L}").to_numpy()
    is_english_stop = bare_words.is_in(list(get_stop_words("en"))).to_numpy()
    stop_words = set(vocabulary.stop_words).union(*vocabulary.languages.stop_words.values())
    is_listed = bare_words.is_in(list(stop_words)).to_numpy() | (has_letter & (lengths == 1))
    # A stop word of one language may be a term in the documents of another.
    is_stop = is_listed[ids] & (columns < 0)
    roles = np.where((columns >= 0) & has_letter[ids], CONTENT, np.where(is_stop, BREAK, UNKNOWN))
    english_roles = words.replace_strict(_ENGLISH_ROLES, default=-1).to_numpy()[ids]
    english_roles = np.where(english_roles >= 0, english_roles, roles)
    roles[is_stop & (lengths <= _MAX_CONNECTOR_LENGTH)[ids]] = CONNECTOR
    roles[words.is_in(_OTHER_NEGATIONS.split()).to_numpy()[ids]] = NEGATION
    # Languages share some function words, so one foreign word outweighs two English ones.
    votes = np.where(is_english_stop[ids], 1.0, -2.0 * (is_stop & (lengths > 1)[ids]))
    prior = 0.5 if votes.sum() >= 0 else -0.5
    is_english = (np.bincount(documents, votes, len(tokens)) + prior > 0)[documents]
    return np.where(is_english, english_roles, roles), is_english


def _find_essential_auxiliaries(words: pl.Series, roles: np.ndarray) -> np.ndarray:
    """Return the auxiliaries without which a phrase would be ungrammatical.

    Examples are those of "how long does a transfer take", "don't have a PIN", "paid and was
    charged" and "card can arrive".
    """
    indices = np.flatnonzero(roles == AUXILIARY)
    before, after = roles[indices - 1], roles.take(indices + 1, mode="clip")
    auxiliaries = words.gather(indices)
    is_modal = auxiliaries.is_in(list(_NEGATED_AUXILIARIES)).to_numpy()
    is_essential = (after == DETERMINER) | (before == CONNECTOR) | (is_modal & (after != NEGATION))
    is_essential |= (before == NEGATION) & auxiliaries.is_in(["have", "be"]).to_numpy()
    essential: np.ndarray = indices[is_essential]
    return essential


def _retain_questions(
    words: pl.Series, shown: pl.Series, roles: np.ndarray, is_linked: np.ndarray
) -> pl.Series:
    """Show "how" before "long" in "how long does transfer take", and update `roles` to match."""
    indices = np.flatnonzero((words == "how").to_numpy()[:-2]) + 1
    indices = indices[(roles[indices] == CONTENT) & is_linked[indices]]
    has_modal = words.gather(indices + 1).is_in(list(_NEGATED_AUXILIARIES)).to_numpy()
    roles[indices[has_modal] + 1] = CONNECTOR
    roles[indices[~has_modal]] = BREAK
    return shown.scatter(indices, " how" + shown.gather(indices))


def _find_overlapping_bigrams(
    tokens: Tokens, is_unspaced: np.ndarray
) -> tuple[np.ndarray, pl.Series]:
    """Return the bigrams that start with the end of the previous one, and their second letters."""
    indices = np.flatnonzero(is_unspaced[1:] & is_unspaced[:-1]) + 1
    indices = indices[~np.isin(indices, tokens.offsets)]
    heads = tokens.words.str.extract(r"^(.\p{M}*)").gather(tokens.ids[indices])
    tails = tokens.words.str.replace(r"^.\p{M}*", "")
    is_overlap = heads == tails.gather(tokens.ids[indices - 1])
    indices = indices[is_overlap.to_numpy()]
    return indices, tails.gather(tokens.ids[indices])


def _normalize_negations(words: pl.Series, shown: pl.Series, indices: np.ndarray) -> pl.Series:
    """Show the English negations at `indices` with an auxiliary only if the verb needs it."""
    if not len(indices):
        return shown
    word, previous = pl.col("word"), pl.col("previous")
    forms = pl.DataFrame(
        {"word": words.gather(indices), "previous": words.gather(np.maximum(indices - 1, 0))}
    ).select(
        pl.when(word == "not")
        .then(previous.replace_strict(_NEGATED_AUXILIARIES, default="not"))
        .when(word.is_in(_SHOWN_AS_NOT.split()))
        .then(pl.lit("not"))
        .otherwise(word.str.replace("nt$", "n't"))
    )
    return shown.scatter(indices, " " + forms.to_series())
