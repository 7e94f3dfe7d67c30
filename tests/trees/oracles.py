"""Reference implementations of the tree measures, and generators of random trees."""

import math
import random
from collections import Counter

from hypothesis import strategies as st

TOY_TREES = ["(3 (2 a) (3 (3 b) (2 c)))", "(1 (1 (2 d) (1 e)) (2 f))", "(3 (3 g) (3 h))"]

tokens = st.text('abNP-=é語\u00a0#*\\"', min_size=1, max_size=10)
#: A tree is a list: its label, then its words and subtrees.
nested_trees = st.recursive(
    st.tuples(tokens, tokens).map(list),
    lambda subtree_strategy: st.builds(
        lambda label, children: [label, *children],
        tokens,
        st.lists(subtree_strategy | tokens, min_size=1, max_size=3),
    ),
    max_leaves=12,
)


def make_random_tree(rng, labels="abcde", max_depth=5, root=None):
    label = root or rng.choice(labels)
    if max_depth == 0 or (root is None and rng.random() < 0.35):
        return [label, "w"]
    return [
        label,
        *(make_random_tree(rng, labels, max_depth - 1) for _ in range(rng.randint(1, 3))),
    ]


def to_brackets(tree, separator=" "):
    if isinstance(tree, str):
        return tree
    return "(" + separator.join(to_brackets(part, separator) for part in tree) + ")"


def to_dicts(tree):
    if isinstance(tree, str):
        return tree
    return {"label": tree[0], "children": [to_dicts(child) for child in tree[1:]]}


def get_subtrees(tree):
    return [child for child in tree[1:] if isinstance(child, list)]


def compute_height(tree):
    return 1 + max(map(compute_height, get_subtrees(tree)), default=-1)


def compute_length(tree):
    return sum(compute_length(child) if isinstance(child, list) else 1 for child in tree[1:])


def iterate_preorder(tree, level=0):
    yield level, tree
    for child in get_subtrees(tree):
        yield from iterate_preorder(child, level + 1)


def list_expected_nodes(trees):
    return [
        (level, node[0], len(node) - 1 - len(get_subtrees(node)))
        for tree in trees
        for level, node in iterate_preorder(tree)
    ]


def list_nodes(treebank):
    names = [treebank.label_names[code] for code in treebank.labels]
    return list(zip(treebank.levels.tolist(), names, treebank.words.tolist(), strict=True))


def compute_mutual_information(pairs):
    def compute_entropy(values):
        probabilities = [count / len(pairs) for count in Counter(values).values()]
        return -sum(p * math.log2(p) for p in probabilities)

    roots, labels = zip(*pairs, strict=True)
    return compute_entropy(roots) + compute_entropy(labels) - compute_entropy(pairs)


def collect_label_pairs(trees, roots=None, get_group=lambda level, node: level):
    """Return the (root label, node label) pairs of the non-root nodes, by ascending group."""
    pairs_by_group = {}
    for tree, root in zip(trees, roots or [tree[0] for tree in trees], strict=True):
        for level, node in list(iterate_preorder(tree))[1:]:
            pairs_by_group.setdefault(get_group(level, node), []).append((root, node[0]))
    return dict(sorted(pairs_by_group.items()))


def make_random_trees(seed, n_trees=30, labels="abcde", max_depth=4):
    rng = random.Random(seed)
    return [make_random_tree(rng, labels, max_depth, rng.choice(labels)) for _ in range(n_trees)]
