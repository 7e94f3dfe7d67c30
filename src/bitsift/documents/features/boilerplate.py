"""Detection of footers, signatures and quoted replies, which would otherwise form the clusters.

A passage that many documents repeat is not always boilerplate: in survey responses or support
tickets it may be the content. So each is classified by its position, by its wording, and by the
remaining text of its documents. The *unique words* of a document are its content words outside
repeated passages, other than identifiers with digits. A passage is never removed unless its
documents have other text that can distinguish them.
"""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from bitsift.documents.bottleneck.permutation_test import run_permutation_test
from bitsift.documents.text.tokenizer import DIGIT_WORD_HASH, EMOJI_START, Tokens
from bitsift.documents.text.tokenizer_kernels import (
    ADJACENT,
    BOUNDARY_MASK,
    LINE,
    SENTENCE,
    hash_passages,
    mask_passages,
)
from bitsift.documents.text.word_lists import SIGN_OFF_FIRST_WORDS, SIGN_OFF_WORDS

_WINDOW_TOKENS, _LONG_RUN_TOKENS, _MAX_LISTED_PASSAGES = 6, 20, 30
_MIN_DOCUMENTS, _MIN_DOCUMENT_FRACTION = 5, 0.005
#: Documents share a topic if their mean similarity exceeds that of the corpus by this factor.
_TOPICAL_SIMILARITY_RATIO = 1.5
#: A passage or word in this fraction of the documents is too common to distinguish them.
_UNIVERSAL_FRACTION = 0.9
#: Passages in this fraction of the documents are removed only if the rest has cluster structure.
_TESTED_FRACTION = 0.3


@dataclass(frozen=True)
class Boilerplate:
    """The text to exclude from the counts. It stores hashes only.

    Attributes
    ----------
    passage_hashes
        The sorted hashes of the repeated passages.
    drop_quotes
        Whether quoted replies are excluded too.
    """

    passage_hashes: np.ndarray
    drop_quotes: bool = False

    def mask_tokens(self, tokens: Tokens) -> np.ndarray:
        """Return a mask of the tokens to exclude."""
        mask = self.mask_passages(tokens)
        if self.drop_quotes:
            is_quoted, documents = tokens.is_quoted(), tokens.get_document_indices()
            # A forwarded message without a reply has no other content, so its quote is kept.
            has_reply = np.bincount(documents[~is_quoted & ~mask], minlength=len(tokens)) > 2
            mask |= is_quoted & has_reply[documents]
        return mask

    def mask_passages(self, tokens: Tokens) -> np.ndarray:
        """Return a mask of the tokens in the repeated passages."""
        if not len(self.passage_hashes):
            return np.zeros(len(tokens.ids), np.bool_)
        return mask_passages(*_hash_passages(tokens), self.passage_hashes)


NO_BOILERPLATE = Boilerplate(np.empty(0, np.uint64))


def _hash_passages(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    token_hashes = tokens.word_hashes.take(tokens.ids)
    return hash_passages(token_hashes, tokens.boundaries, tokens.offsets, _WINDOW_TOKENS)


def find_boilerplate(tokens: Tokens, is_content_word: np.ndarray) -> Boilerplate:
    """Detect the boilerplate of distinct documents. `is_content_word` masks ``tokens.words``."""
    hashes, lengths = _hash_passages(tokens)
    documents = tokens.get_document_indices()
    min_count = max(_MIN_DOCUMENTS, _MIN_DOCUMENT_FRACTION * len(tokens))
    distinct_hashes, counts = np.unique(hashes[lengths > 0], return_counts=True)
    frequent_hashes = distinct_hashes[counts >= min_count]
    starts = np.flatnonzero(mask_passages(hashes, np.minimum(lengths, 1), frequent_hashes))
    # A sentence that consists of emoji is a reaction to the text, and so part of the content.
    is_word = ~tokens.words.str.contains(f"^{EMOJI_START}").to_numpy()
    if not is_word.all():
        starts = starts[_count_in_ranges(is_word[tokens.ids], starts, starts + lengths[starts]) > 0]
    occurrences = pl.DataFrame(
        {"start": starts, "hash": hashes[starts], "document": documents[starts]}
    ).filter(pl.col("document").n_unique().over("hash") >= min_count)

    is_repeated = mask_passages(hashes, lengths, np.unique(occurrences["hash"].to_numpy()))
    is_content = (is_content_word & (tokens.word_hashes != DIGIT_WORD_HASH)).take(tokens.ids)
    is_unique = is_content & ~is_repeated
    passage_hashes = NO_BOILERPLATE.passage_hashes
    if len(occurrences):
        starts = occurrences["start"].to_numpy()
        features = _compute_occurrence_features(tokens, starts, is_repeated, is_content)
        passages = _classify_passages(occurrences.with_columns(**features), len(tokens))
        passage_hashes = _select_passages(passages, tokens, is_content, is_unique)
    return Boilerplate(passage_hashes, _has_unrelated_quotes(tokens, is_unique))


def _find_runs(tokens: Tokens, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and stops of the runs of masked tokens. No run spans two documents."""
    is_continuation = np.zeros(len(mask) + 1, np.bool_)
    is_continuation[1:-1] = mask[1:] & mask[:-1]
    is_continuation[tokens.offsets] = False
    starts = np.flatnonzero(mask & ~is_continuation[:-1])
    return starts, np.flatnonzero(mask & ~is_continuation[1:]) + 1


def _count_in_ranges(mask: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    indices = np.flatnonzero(mask)
    return np.searchsorted(indices, stops) - np.searchsorted(indices, starts)


def _count_per_document(tokens: Tokens, mask: np.ndarray) -> np.ndarray:
    return _count_in_ranges(mask, tokens.offsets[:-1], tokens.offsets[1:])


def _compute_occurrence_features(
    tokens: Tokens, starts: np.ndarray, is_repeated: np.ndarray, is_content: np.ndarray
) -> dict[str, np.ndarray]:
    """Compute the position and wording features of each occurrence of a repeated passage."""
    boundaries = np.append(tokens.boundaries & BOUNDARY_MASK, LINE)
    run_starts, run_stops = _find_runs(tokens, is_repeated)
    run = np.searchsorted(run_starts, starts, "right") - 1
    run_start, run_stop = run_starts[run], run_stops[run]
    document = np.searchsorted(tokens.offsets, starts, "right") - 1
    document_start, document_stop = tokens.offsets[document], tokens.offsets[document + 1]
    line_starts = np.flatnonzero(boundaries == LINE)
    next_line = np.searchsorted(line_starts, starts, "right")
    line_start, line_stop = line_starts[next_line - 1], line_starts[next_line]
    overlap_start, overlap_stop = np.maximum(run_start, line_start), np.minimum(run_stop, line_stop)
    is_sign_off = tokens.words.is_in(SIGN_OFF_WORDS.split()).to_numpy()[tokens.ids]
    is_first_word = tokens.words.is_in(SIGN_OFF_FIRST_WORDS.split()).to_numpy()[tokens.ids]
    is_sign_off |= is_first_word & (boundaries[:-1] >= SENTENCE)

    is_unique = is_content & ~is_repeated
    covers_line_start, ends_line = line_start >= run_start, boundaries[run_stop] == LINE
    ends_document, run_length = run_stop == document_stop, run_stop - run_start
    n_following = _count_in_ranges(is_unique, run_stop, document_stop)
    has_preceding_text = _count_in_ranges(is_content, document_start, line_start) > 0
    is_delimited = (boundaries[run_start] >= SENTENCE) & (boundaries[run_stop] >= SENTENCE)
    return {
        "n_unique_words": _count_in_ranges(is_unique, document_start, document_stop),
        # Otherwise the passage is a common phrase inside a longer sentence.
        "is_standalone": is_delimited | (run_length >= 2 * _WINDOW_TOKENS) | ends_document,
        "is_trailing": (n_following <= np.where(ends_line, 3, 0)) & (run_start > document_start),
        "is_whole_line": covers_line_start & ends_line,
        "is_below_text": ends_document & covers_line_start & has_preceding_text,
        "is_sign_off": _count_in_ranges(is_sign_off, overlap_start, overlap_stop) > 0,
        "is_after_sign_off": _count_in_ranges(is_sign_off, run_start, overlap_stop) > 0,
        "is_long_line": overlap_stop - overlap_start >= 2 * _WINDOW_TOKENS,
        "is_long_run": run_length >= _LONG_RUN_TOKENS,
        # A short first line is a subject line, however many documents have it.
        "is_heading": (line_start == document_start) & (line_stop - line_start < 10),
    }


def _classify_passages(occurrences: pl.DataFrame, n_documents: int) -> pl.DataFrame:
    """Return the passages with the position or the wording of boilerplate, sorted by hash.

    `is_certain` marks sign-offs and long universal footers. `is_marginal` marks passages before or
    after unique words, and `is_template_footer` long last lines of documents without any.
    """
    passages = (
        occurrences.unique(["hash", "document"], keep="last")
        .sort("hash", "document")
        .group_by("hash", maintain_order=True)
        .agg("document", pl.col("n_unique_words").median(), pl.col("^is_.*$").mean() > 0.5)
        .filter("is_standalone")
    )
    n_unique, is_whole_line = pl.col("n_unique_words"), pl.col("is_whole_line")
    is_sign_off, is_after_sign_off = pl.col("is_sign_off"), pl.col("is_after_sign_off")
    is_footer = pl.col("is_trailing") & (n_unique >= pl.when(is_whole_line).then(2).otherwise(4))
    is_banner = (is_sign_off | ~pl.col("is_heading")) & (
        n_unique >= pl.when(is_whole_line).then(4).otherwise(12)
    )
    # Documents composed of template sentences have no unique words, but may still have a footer.
    fraction = pl.col("document").list.len() / n_documents
    is_frequent = pl.col("is_below_text") & (fraction >= 0.1)
    is_long_footer = pl.col("is_long_run") & (is_footer | (is_frequent & pl.col("is_long_line")))
    return passages.with_columns(
        is_certain=((is_footer | is_frequent) & is_after_sign_off)
        | (is_banner & is_sign_off)
        | (is_long_footer & (fraction >= _UNIVERSAL_FRACTION)),
        is_marginal=is_footer | is_banner,
        # An author's signature is associated with the author's topics, but is not one of them.
        is_signature=is_long_footer & (n_unique >= 12),
        is_template_footer=is_long_footer & ~is_footer & ~is_banner,
    ).filter(pl.any_horizontal("is_certain", "is_marginal", "is_template_footer"))


def _select_passages(
    passages: pl.DataFrame, tokens: Tokens, is_content: np.ndarray, is_unique: np.ndarray
) -> np.ndarray:
    """Return the sorted hashes of the `passages` whose documents have a subject without them."""
    certain, uncertain = passages.filter("is_certain"), passages.filter(~pl.col("is_certain"))
    selected = [certain.clear()]
    if len(certain):
        is_remaining = _mask_remaining_words(certain, tokens, is_content)
        # Among template messages, one may be worded like a disclaimer. Its documents would be left
        # with far fewer words than the template text of the others.
        template_length = np.median(_count_per_document(tokens, is_remaining & ~is_unique))
        min_count = max(2, float(template_length) / 3)
        selected.append(_filter_by_word_count(certain, tokens, is_remaining, min_count))
    if len(marginal := uncertain.filter("is_marginal")):
        is_topical = _is_topical(marginal["document"], tokens, is_unique)
        marginal = marginal.filter(pl.col("is_signature") | ~is_topical)
        # A pasted error message has the features of a footer. If the remaining text has no
        # cluster structure, such passages are the content.
        is_rare = marginal["document"].explode().n_unique() < _TESTED_FRACTION * len(tokens)
        if is_rare or _has_cluster_structure(tokens, is_unique):
            selected.append(marginal)
    if len(footers := uncertain.filter("is_template_footer")):
        is_remaining = _mask_remaining_words(passages, tokens, is_content & _mask_prose(tokens))
        footers = footers.filter(~_is_topical(footers["document"], tokens, is_remaining))
        footers = _filter_by_word_count(footers, tokens, is_remaining, 3)
        if len(footers) and _has_cluster_structure(tokens, is_remaining):
            selected.append(footers)
    return np.sort(pl.concat(selected)["hash"].to_numpy())


def _mask_remaining_words(
    passages: pl.DataFrame, tokens: Tokens, is_content: np.ndarray
) -> np.ndarray:
    """Mask the content tokens outside `passages`, except universal words such as field names."""
    mask = is_content & ~Boilerplate(passages["hash"].to_numpy().copy()).mask_passages(tokens)
    word_ids = _count_masked_tokens(tokens, mask).indices
    frequencies = np.bincount(word_ids, minlength=len(tokens.words))
    is_remaining: np.ndarray = mask & (frequencies < _UNIVERSAL_FRACTION * len(tokens))[tokens.ids]
    return is_remaining


def _mask_prose(tokens: Tokens) -> np.ndarray:
    """Mask the runs of three or more words without punctuation, unlike "Severity: high"."""
    runs = np.cumsum((tokens.boundaries & BOUNDARY_MASK) != ADJACENT)
    is_prose: np.ndarray = np.bincount(runs)[runs] >= 3
    return is_prose


def _filter_by_word_count(
    passages: pl.DataFrame, tokens: Tokens, mask: np.ndarray, min_count: float
) -> pl.DataFrame:
    """Return the passages whose median document has at least `min_count` masked tokens."""
    counts = _count_per_document(tokens, mask)
    occurrences = passages.select("hash", "document").explode("document")
    medians = (
        occurrences.with_columns(count=counts[occurrences["document"].to_numpy()])
        .group_by("hash", maintain_order=True)
        .agg(pl.median("count"))
    )
    return passages.filter(medians["count"] >= min_count)


def _is_topical(document_lists: pl.Series, tokens: Tokens, mask: np.ndarray) -> pl.Series:
    """Test, for each list of documents, whether their masked tokens are unusually similar."""
    sizes, vectors = document_lists.list.len().to_numpy(), _build_unit_vectors(tokens, mask)
    members = document_lists.explode().to_numpy()
    indptr = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    groups = sparse.csr_array((np.ones(len(members)), members, indptr), (len(sizes), len(tokens)))
    baseline = _compute_mean_similarity(sparse.csr_array(np.ones((1, len(tokens)))), vectors)
    return pl.Series(
        _compute_mean_similarity(groups, vectors) > _TOPICAL_SIMILARITY_RATIO * baseline
    )


def _has_cluster_structure(tokens: Tokens, mask: np.ndarray) -> bool:
    """Run the permutation test on the masked tokens."""
    counts = _count_masked_tokens(tokens, mask)
    counts = counts[np.flatnonzero(np.diff(counts.indptr))]
    if not counts.nnz:
        return False
    # A false positive discards content, so the required effect is larger than the default.
    test = run_permutation_test(counts, 4, seed=0, n_jobs=1)
    return test.is_significant and test.observed_bits >= 1.06 * test.null_mean_bits


def _count_masked_tokens(tokens: Tokens, mask: np.ndarray) -> sparse.csr_array:
    return tokens.count_by_document(np.where(mask, tokens.ids, np.int32(-1)), len(tokens.words))


def _build_unit_vectors(tokens: Tokens, mask: np.ndarray) -> sparse.csr_array:
    """Return each document's binary vector of masked words, scaled to unit L2 norm."""
    vectors = _count_masked_tokens(tokens, mask)
    row_lengths = np.diff(vectors.indptr)
    vectors.data = np.repeat(np.maximum(row_lengths, 1) ** -0.5, row_lengths)
    return vectors


def _compute_mean_similarity(groups: sparse.csr_array, vectors: sparse.csr_array) -> np.ndarray:
    """Return each group's mean cosine similarity over pairs of different documents."""
    sizes = groups @ (np.diff(vectors.indptr) > 0)
    sums = groups @ vectors
    sums.data **= 2
    similarities: np.ndarray = (sums.sum(axis=1) - sizes) / np.maximum(sizes * (sizes - 1), 1)
    return similarities


def _has_unrelated_quotes(tokens: Tokens, mask: np.ndarray) -> bool:
    """Test whether quotes are no more similar to their own replies than to other replies.

    In a discussion thread the quote is the best evidence of the topic, so it must be kept.
    """
    is_quoted = tokens.is_quoted()
    if not is_quoted.any():
        return False
    quotes = _build_unit_vectors(tokens, mask & is_quoted)
    replies = _build_unit_vectors(tokens, mask & ~is_quoted)
    paired = np.flatnonzero((np.diff(quotes.indptr) > 0) & (np.diff(replies.indptr) > 0))
    if len(paired) < max(_MIN_DOCUMENTS, 0.02 * len(tokens)):
        return False
    matched, mismatched = (
        quotes[paired].multiply(replies[order]).sum(axis=1)
        for order in (paired, np.roll(paired, len(paired) // 2))
    )
    # A sign statistic is robust to a few replies that repeat their own quotes.
    if np.sign(matched - mismatched).mean() > 0.25:
        return False
    # If the replies are only notes such as "see below", the quotes are the content.
    is_reply = np.isin(tokens.get_document_indices(), paired) & mask & ~is_quoted
    return _has_cluster_structure(tokens, is_reply)


def list_passages(tokens: Tokens, texts: pl.Series, boilerplate: Boilerplate) -> pl.DataFrame:
    """Return the most frequent excluded passages, and the fraction of `texts` that has each."""
    starts, stops = _find_runs(tokens, boilerplate.mask_passages(tokens))
    runs = pl.DataFrame({"start": starts, "stop": stops}).with_columns(
        document=np.searchsorted(tokens.offsets, starts, "right") - 1,
        # Runs with the same first passage are treated as variants of one.
        prefix_hash=_hash_passages(tokens)[0][starts],
    )
    frequent = (
        runs.group_by("prefix_hash", maintain_order=True)
        .agg(pl.all().first(), share=pl.col("document").n_unique() / len(tokens))
        .sort("share", descending=True, maintain_order=True)
        .head(_MAX_LISTED_PASSAGES)
    )
    excerpts = [
        _extract_excerpt(tokens.words.gather(tokens.ids[start:stop]).to_list(), texts[document])
        for start, stop, document in frequent.select("start", "stop", "document").iter_rows()
    ]
    table = frequent.select(passage=pl.Series(excerpts, dtype=pl.String), share="share")
    return table.filter(pl.col("passage").str.contains(r"\p{L}.*\p{L}"))


def _extract_excerpt(words: list[str], text: str) -> str:
    """Return the span of `text` that matches `words`, or the words if markup interrupts it."""
    prefix = words[:80]
    match = re.search(r"\b" + r"\W{1,40}".join(map(re.escape, prefix)) + r"\b", text, re.IGNORECASE)
    return " ".join(match.group().split() if match else prefix) + "…" * (len(words) > len(prefix))
