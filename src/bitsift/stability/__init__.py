"""Agreement metrics, validity indices, selection of k, and consensus clustering.

The imports are lazy, so importing one module of the package does not load the others.
"""

lazy from bitsift.stability.metrics.agreement import (
    adjusted_mutual_information,
    adjusted_rand,
    cluster_jaccard,
    cluster_prediction_strength,
    contingency,
    matched_accuracy,
    pair_jaccard,
    score_against_truth,
)
lazy from bitsift.stability.metrics.consensus import Consensus, consensus_clustering
lazy from bitsift.stability.metrics.run_scores import RunScores
lazy from bitsift.stability.metrics.topic_agreement import (
    average_jaccard,
    match_topics,
    term_agreement,
    term_difference,
    term_set_agreement,
    term_stability,
)
lazy from bitsift.stability.selection.api import choose_k, compare_clusterers
lazy from bitsift.stability.selection.result import Choice
lazy from bitsift.stability.validation.indices import dunn_index, external_indices, internal_indices
lazy from bitsift.stability.validation.measures import (
    cluster_stability,
    lange_instability,
    prediction_strength,
    resampling_stability,
)

__all__ = [
    "Choice",
    "Consensus",
    "RunScores",
    "adjusted_mutual_information",
    "adjusted_rand",
    "average_jaccard",
    "choose_k",
    "cluster_jaccard",
    "cluster_prediction_strength",
    "cluster_stability",
    "compare_clusterers",
    "consensus_clustering",
    "contingency",
    "dunn_index",
    "external_indices",
    "internal_indices",
    "lange_instability",
    "match_topics",
    "matched_accuracy",
    "pair_jaccard",
    "prediction_strength",
    "resampling_stability",
    "score_against_truth",
    "term_agreement",
    "term_difference",
    "term_set_agreement",
    "term_stability",
]
