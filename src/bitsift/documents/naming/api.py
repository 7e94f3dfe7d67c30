"""Names of themes: short phrases from their documents, or the output of a user's function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from bitsift.data.errors import Argument, InputError
from bitsift.data.text_store import gather_cells
from bitsift.documents.features.term_selection import TermCounts, get_default_min_documents
from bitsift.documents.naming.name_scores import LexicalScores, score_phrases
from bitsift.documents.naming.name_selection import Embed, select_names
from bitsift.documents.naming.phrase_casing import capitalize_first
from bitsift.documents.naming.phrase_roles import tag_tokens
from bitsift.documents.naming.phrases import Phrases, extract_phrases
from bitsift.documents.naming.theme_sample import ThemeForest, ThemeSample, sample_themes

type Namer = Callable[[ThemeSummary], str]

_SUMMARY_DOCUMENTS, _SUMMARY_CHARACTERS = 5, 1000


@dataclass(frozen=True, kw_only=True)
class ThemeSummary:
    """What a `namer` receives about one theme.

    Attributes
    ----------
    default_name
        The name that the theme has without a `namer`.
    top_words
        Its most distinctive words and phrases.
    documents
        Up to five distinct, representative documents, truncated to 1,000 characters.
    parent_name
        The final name of its parent, or None in the coarsest level.
    sibling_names
        The default names of the other themes with the same parent.
    level
        The index of its level; 0 is the coarsest.
    size
        Its number of documents.
    """

    default_name: str
    top_words: tuple[str, ...]
    documents: tuple[str, ...]
    parent_name: str | None
    sibling_names: tuple[str, ...]
    level: int
    size: int


def name_themes(
    level_labels: Sequence[np.ndarray],
    top_words: Sequence[list[list[str]]],
    texts: pl.Series,
    term_counts: TermCounts,
    weights: np.ndarray,
    *,
    embed: Embed | None,
    document_embeddings: tuple[np.ndarray, np.ndarray] | None,
    namer: Namer | None = None,
) -> list[list[str]]:
    """Name each theme with a short phrase from its documents.

    A phrase must occur in two distinct documents, or in a text with very many copies, unless the
    corpus has fewer than 50 distinct documents. A theme without a phrase takes a top word.

    Parameters
    ----------
    level_labels
        The nested levels, from coarse to fine. Each has a label per document, or -1.
    top_words
        The top words of each theme of each level.
    texts, term_counts
        The original documents and their terms.
    weights
        The weight of each document. It is 0 for a repeat of an earlier one.
    embed
        Returns the embeddings of short strings. It is called at most once. With None, phrases are
        ranked by their words alone.
    document_embeddings
        The indices of some documents, and their embeddings in the space of `embed`. With None, a
        theme is represented by the embeddings of its top phrases.
    namer
        Called once per theme, parents first, to replace the default name.

    Returns
    -------
    list of list of str
        The name of each theme of each level. Those of one level are unique, ignoring case.

    Raises
    ------
    InputError
        If `namer` returns anything but a non-empty string.
    """
    forest = ThemeForest.from_labels(level_labels, [len(level) for level in top_words])
    theme_words = [words for level in top_words for words in level]
    sample = sample_themes(forest, texts, weights)
    is_small = get_default_min_documents(int(np.count_nonzero(weights))) == 1
    tokens = tag_tokens(sample, term_counts.vocabulary)
    phrases = extract_phrases(tokens, sample.is_frequent | is_small)
    lexical = score_phrases(forest, sample, phrases, term_counts.counts)
    names = select_names(forest, sample, phrases, lexical, theme_words, embed, document_embeddings)
    names = _complete_names(forest, names, theme_words)
    if namer is not None:
        documents = _find_representative_documents(forest, sample, phrases, lexical, texts)
        names = _call_namer(namer, forest, names, theme_words, documents)
    return [names[level.start : level.stop] for level in forest.get_levels()]


def _complete_names(
    forest: ThemeForest, names: list[str], theme_words: list[list[str]]
) -> list[str]:
    """Make the names of each level unique, and name the themes without a phrase."""
    names = names.copy()
    for level in forest.get_levels():
        used: set[str] = set()
        only_children = set(filter(forest.is_only_child, level))
        for theme in sorted(level, key=lambda t: (t not in only_children, not names[t])):
            name = names[forest.parents[theme]] if theme in only_children else names[theme]
            options = [name] if name else []
            options += map(capitalize_first, theme_words[theme][:3])
            options = options or [f"Theme {theme - level.start + 1}"]
            unused = (option for option in options if option.casefold() not in used)
            names[theme] = _reserve_name(next(unused, options[0]), used)
    return names


def _reserve_name(name: str, used: set[str]) -> str:
    """Return `name`, with a number if it is in `used`, and add the case-folded result to `used`."""
    unique_name, number = name, 1
    while unique_name.casefold() in used:
        number += 1
        unique_name = f"{name} ({number})"
    used.add(unique_name.casefold())
    return unique_name


def _find_representative_documents(
    forest: ThemeForest,
    sample: ThemeSample,
    phrases: Phrases,
    lexical: LexicalScores,
    texts: pl.Series,
) -> list[tuple[str, ...]]:
    """Return each theme's most typical documents, taken from its leaves in turn."""
    lengths = np.sqrt(np.diff(phrases.presence.indptr) + 3)
    selected = []
    for theme in range(len(forest)):
        rows = np.flatnonzero(forest.contains[theme, sample.leaves])
        scores = phrases.presence[rows] @ lexical.scores[[theme]].toarray()[0] / lengths[rows]
        rows = rows[np.argsort(-scores * (1 + sample.is_frequent[rows]), kind="stable")]
        ranks = pl.DataFrame({"leaf": sample.leaves[rows]}).select(pl.row_index().over("leaf"))
        order = np.argsort(ranks.to_series().to_numpy(), kind="stable")
        selected.append(sample.documents[rows[order[:_SUMMARY_DOCUMENTS]]])
    cells = iter(gather_cells(texts, np.concatenate(selected), _SUMMARY_CHARACTERS))
    return [tuple(next(cells) for _ in documents) for documents in selected]


def _call_namer(
    namer: Namer,
    forest: ThemeForest,
    default_names: list[str],
    theme_words: list[list[str]],
    documents: list[tuple[str, ...]],
) -> list[str]:
    """Call `namer` for each theme, validate the names, and make those of each level unique."""
    names: list[str] = []
    for level_index, level in enumerate(forest.get_levels()):
        used: set[str] = set()
        for theme in level:
            summary = ThemeSummary(
                default_name=default_names[theme],
                top_words=tuple(theme_words[theme]),
                documents=documents[theme],
                parent_name=names[forest.parents[theme]] if forest.parents[theme] >= 0 else None,
                sibling_names=tuple(default_names[other] for other in forest.get_siblings(theme)),
                level=level_index,
                size=int(forest.sizes[theme]),
            )
            name: object = namer(summary)
            if not isinstance(name, str) or not name.strip():
                raise InputError(
                    t"{Argument('namer')} must return a non-empty string, got {name!r:.80} for "
                    t"theme {theme - level.start} of level {level_index} "
                    t"({summary.default_name!r}). Return `default_name` to keep that name."
                )
            names.append(_reserve_name(" ".join(name.split()), used))
    return names
