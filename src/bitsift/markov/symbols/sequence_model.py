"""`SequenceModel`: a variable-order Markov model of one stream of symbols."""

from typing import Self, TypedDict

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from bitsift.data.errors import Argument, InputError, check_count
from bitsift.markov.symbols.encoding import (
    Symbol,
    SymbolData,
    build_alphabet,
    coerce_sequences,
    coerce_symbols,
    encode_stream,
)
from bitsift.markov.symbols.smoothed_tree import SmoothedTree, check_tree_integrity, fit_tree
from bitsift.resampling.seeds import Seed, spawn_seeds

MAX_DEPTH = 256
MAX_ALPHABET_SIZE = 200_000
MAX_SYMBOLS = 50_000_000


class SavedParameters(TypedDict):
    """The saved constructor parameters of `SequenceModel`."""

    max_depth: int
    penalty: float | None


class SavedSequenceModel(TypedDict):
    """The saved form of `SequenceModel`."""

    parameters: SavedParameters
    alphabet: list[Symbol]
    form: str
    nodes: np.ndarray
    keys: np.ndarray
    counts: np.ndarray


class SequenceModel(BaseEstimator):
    """Predict each symbol from a context of variable length.

    A sequence is a string, bytes, or a list or array of numbers or words. A list of lists is
    several sequences, and no context spans two of them; split texts with ``list(text)``.

    Parameters
    ----------
    max_depth
        The maximum length of a context.
    penalty
        The leave-one-out gain, in bits, that a context needs to be kept. By default about 2 for
        text, and up to 5 for a small alphabet, which has more contexts with spurious gains.

    Attributes
    ----------
    alphabet_
        The symbols, in the order of `predict_proba`.
    n_contexts_, depth_
        The number of contexts, including the empty one, and the length of the longest.

    References
    ----------
    Ron, Singer and Tishby (1996), The power of amnesia, Machine Learning 25. The smoothing is
    that of Kneser and Ney (1995), in the Pitman-Yor form of Teh (2006).

    Examples
    --------
    >>> model = SequenceModel().fit("abracadabra " * 50)
    >>> model.predict("abracad")
    'a'
    >>> model.bits("abracadabra abracadabra ") < 0.3
    True
    """

    def __init__(self, max_depth: int = 32, *, penalty: float | None = None) -> None:
        self.max_depth = max_depth
        self.penalty = penalty

    def fit(self, X: SymbolData, y: None = None) -> Self:
        """Select the contexts, and estimate the distribution after each.

        Parameters
        ----------
        X
            One sequence, or a list of sequences.
        y
            Ignored.

        Returns
        -------
        SequenceModel
            The fitted estimator.
        """
        max_depth = check_count("max_depth", self.max_depth, minimum=0, maximum=MAX_DEPTH)
        penalty = self.penalty
        if not (penalty is None or (isinstance(penalty, int | float) and penalty >= 0)):
            raise InputError(
                t"{Argument('penalty')} must be a non-negative number of bits, got {penalty!r}."
            )
        sequences = coerce_sequences(X)
        if not 0 < (length := sum(map(len, sequences))) <= MAX_SYMBOLS:
            raise InputError(f"X has {length:,} symbols, and must have from 1 to {MAX_SYMBOLS:,}.")
        non_empty = [sequence for sequence in sequences if len(sequence)]
        if len({sequence.dtype.kind == "U" for sequence in non_empty}) > 1:
            raise InputError("X has both numeric and text sequences. Use one type.")
        alphabet = build_alphabet(np.concatenate(non_empty))
        if (alphabet_size := len(alphabet)) > MAX_ALPHABET_SIZE:
            raise InputError(
                f"X has {alphabet_size:,} distinct symbols, and the limit is "
                f"{MAX_ALPHABET_SIZE:,}. Use Discretizer on continuous values."
            )
        self.alphabet_: list[Symbol] = alphabet.tolist()
        self._input_type = (
            "str" if isinstance(X, str) else "bytes" if isinstance(X, bytes) else "list"
        )
        stream, positions = encode_stream(self.alphabet_, sequences)
        penalty = min(2 + 16 / alphabet_size, 5) if penalty is None else penalty
        self._set_tree(fit_tree(stream, positions, alphabet_size, max_depth, penalty * np.log(2)))
        return self

    def _set_tree(self, tree: SmoothedTree) -> None:
        self._tree, self.n_contexts_, self.depth_ = tree, len(tree.nodes), tree.depth

    def surprises(self, X: SymbolData) -> np.ndarray:
        """Compute the surprisal of each symbol, given the previous ones.

        Parameters
        ----------
        X
            One sequence, or a list of sequences.

        Returns
        -------
        numpy.ndarray
            Bits per symbol. An unknown symbol has the cost of backing off from every context.
        """
        check_is_fitted(self)
        stream, positions = encode_stream(self.alphabet_, coerce_sequences(X))
        probabilities = self._tree.compute_probabilities(stream, positions, stream[positions])
        surprisals: np.ndarray = -np.log2(probabilities)
        return surprisals

    def bits(self, X: SymbolData) -> float:
        """Compute the log loss.

        Parameters
        ----------
        X
            One sequence, or a list of sequences.

        Returns
        -------
        float
            The mean surprisal, in bits per symbol. Lower is better.
        """
        if not len(surprisals := self.surprises(X)):
            raise InputError("X has no symbols to score.")
        return float(surprisals.mean())

    def score(self, X: SymbolData, y: None = None) -> float:
        """Compute the negative log loss, so that higher is better, as scikit-learn expects.

        Parameters
        ----------
        X
            One sequence, or a list of sequences.
        y
            Ignored.

        Returns
        -------
        float
            Minus `bits`.
        """
        return -self.bits(X)

    def predict_proba(self, X: SymbolData = ()) -> np.ndarray:
        """Predict the distribution of the next symbol.

        Parameters
        ----------
        X
            The preceding sequence.

        Returns
        -------
        numpy.ndarray
            The probability of each symbol of `alphabet_`.
        """
        check_is_fitted(self)
        stream = encode_stream(self.alphabet_, [coerce_symbols(X)])[0]
        symbols = np.arange(len(self.alphabet_), dtype=np.int32)
        return self._tree.compute_probabilities(stream, np.full_like(symbols, len(stream)), symbols)

    def predict(self, X: SymbolData = ()) -> Symbol:
        """Predict the next symbol.

        Parameters
        ----------
        X
            The preceding sequence.

        Returns
        -------
        str or number
            The most probable symbol.
        """
        index = int(self.predict_proba(X).argmax())
        return self.alphabet_[index]

    def sample(
        self, n: int = 100, *, start: SymbolData = (), random_state: Seed = 0
    ) -> str | bytes | list[Symbol]:
        """Sample a continuation of a sequence.

        Parameters
        ----------
        n
            The number of symbols.
        start
            The preceding sequence.
        random_state
            The seed.

        Returns
        -------
        str, bytes or list
            A string or bytes if the model was fitted to one, and otherwise a list.
        """
        check_is_fitted(self)
        n = check_count("n", n, minimum=0, maximum=MAX_SYMBOLS)
        prefix = encode_stream(self.alphabet_, [coerce_symbols(start)])[0]
        draws = np.random.default_rng(spawn_seeds(random_state, 1)[0]).random(n)
        symbols = np.array(self.alphabet_)[self._tree.sample_codes(prefix, draws)].tolist()
        if self._input_type == "str":
            return "".join(symbols)
        return bytes(symbols) if self._input_type == "bytes" else list(symbols)

    def contexts(self) -> pl.DataFrame:
        """Tabulate the contexts.

        Returns
        -------
        polars.DataFrame
            Each context, oldest symbol first; its count; and its most frequent next symbol
            ("next") with that symbol's relative frequency ("share").
        """
        check_is_fitted(self)
        parents, symbols = self._tree.nodes.T
        paths: list[list[Symbol]] = [[]]
        for parent, symbol in zip(parents[1:].tolist(), symbols[1:].tolist(), strict=True):
            paths.append([self.alphabet_[symbol], *paths[parent]])
        key_nodes, key_symbols = np.divmod(self._tree.keys, len(self.alphabet_))
        counts = pl.DataFrame(
            {"node": key_nodes, "symbol": key_symbols, "count": self._tree.counts}
        )
        ancestor_counts = []
        while len(counts):
            ancestor_counts.append(counts)
            counts = counts.with_columns(node=parents[counts["node"]]).filter(pl.col("node") >= 0)
        table = (
            pl.concat(ancestor_counts)
            .group_by("node", "symbol")
            .sum()
            .sort("node", -pl.col("count"), "symbol")
            .group_by("node", maintain_order=True)
            .agg(pl.first("symbol"), pl.sum("count"), share=pl.first("count") / pl.sum("count"))
        )
        is_text = self._input_type == "str"
        return table.select(
            pl.Series("context", ["".join(map(str, path)) for path in paths] if is_text else paths),
            "count",
            pl.Series("next", self.alphabet_)[table["symbol"]],
            "share",
        )

    def to_state(self) -> SavedSequenceModel:
        """Export the state that `bitsift.save` writes.

        Returns
        -------
        dict
            JSON values and arrays.
        """
        check_is_fitted(self)
        return {
            "parameters": {"max_depth": self.max_depth, "penalty": self.penalty},
            "alphabet": self.alphabet_,
            "form": self._input_type,
            "nodes": self._tree.nodes,
            "keys": self._tree.keys,
            "counts": self._tree.counts,
        }

    @classmethod
    def from_state(cls, state: SavedSequenceModel) -> Self:
        """Restore a saved model.

        Parameters
        ----------
        state
            The output of `to_state`.

        Returns
        -------
        Self
            The fitted model.
        """
        model = cls(state["parameters"]["max_depth"], penalty=state["parameters"]["penalty"])
        model.alphabet_, model._input_type = list(state["alphabet"]), state["form"]
        arrays = state["nodes"], state["keys"], state["counts"]
        nodes, keys, counts = (array.astype(np.int64) for array in arrays)
        check_tree_integrity(nodes, keys, counts, len(model.alphabet_))
        model._set_tree(SmoothedTree(nodes, keys, counts, len(model.alphabet_)))
        return model
