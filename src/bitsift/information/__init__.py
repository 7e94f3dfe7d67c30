"""Entropy, mutual information and divergences of count tables, in bits.

Every function takes counts or probabilities, dense or sparse, and normalizes them.
The definitions are those of Cover and Thomas, Elements of Information Theory, chapter 2.
"""

from bitsift.information.measures import (
    ChainRuleSplit,
    conditional_entropy,
    conditional_mutual_information,
    entropy,
    entropy_split,
    information_contributions,
    js_divergence,
    kl_divergence,
    kl_split,
    mutual_information,
)

__all__ = [
    "ChainRuleSplit",
    "conditional_entropy",
    "conditional_mutual_information",
    "entropy",
    "entropy_split",
    "information_contributions",
    "js_divergence",
    "kl_divergence",
    "kl_split",
    "mutual_information",
]
