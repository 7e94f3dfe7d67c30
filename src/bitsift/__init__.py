"""Find structure in unlabelled data, measure it in bits, and test it against chance.

The public names are lazy imports, so ``import bitsift`` loads no third-party library.
"""

lazy from bitsift import cvm, information, stability
lazy from bitsift.cvm.api import measure_patterns
lazy from bitsift.cvm.features import PatternFeatures
lazy from bitsift.data.errors import InputError
lazy from bitsift.documents.bottleneck.estimators import (
    AgglomerativeIB,
    SequentialIB,
    TwoPhaseIB,
    WordClusterer,
)
lazy from bitsift.documents.clustering.api import cluster_documents
lazy from bitsift.documents.clustering.assignment import assign_documents
lazy from bitsift.documents.clustering.model import ClusterModel
lazy from bitsift.documents.features.term_counter import TermCounter
lazy from bitsift.documents.naming.api import ThemeSummary
lazy from bitsift.documents.topics.api import find_topics
lazy from bitsift.markov.drivers import find_drivers
lazy from bitsift.markov.estimator import MarkovModel
lazy from bitsift.markov.model.series_model import SeriesModel
lazy from bitsift.markov.series.discretizer import Discretizer
lazy from bitsift.markov.symbols.sequence_model import SequenceModel
lazy from bitsift.output.directory import write_report
lazy from bitsift.readers.corpus import read_corpus
lazy from bitsift.readers.inspection import inspect_file
lazy from bitsift.readers.sequences import read_sequences
lazy from bitsift.readers.table import read_table
lazy from bitsift.readers.trees.dispatch import read_trees
lazy from bitsift.serialization import load, save
lazy from bitsift.stability.selection.api import choose_k
lazy from bitsift.trees.profile import profile_trees

__version__ = "0.1.0"
__all__ = [
    "AgglomerativeIB",
    "ClusterModel",
    "Discretizer",
    "InputError",
    "MarkovModel",
    "PatternFeatures",
    "SequenceModel",
    "SequentialIB",
    "SeriesModel",
    "TermCounter",
    "ThemeSummary",
    "TwoPhaseIB",
    "WordClusterer",
    "assign_documents",
    "choose_k",
    "cluster_documents",
    "cvm",
    "find_drivers",
    "find_topics",
    "information",
    "inspect_file",
    "load",
    "measure_patterns",
    "profile_trees",
    "read_corpus",
    "read_sequences",
    "read_table",
    "read_trees",
    "save",
    "stability",
    "write_report",
]
