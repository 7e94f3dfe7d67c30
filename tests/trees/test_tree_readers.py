import gzip
import json

import nltk
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, profile_trees, read_trees
from bitsift.readers.trees.conllu import parse_conllu
from bitsift.readers.trees.json_trees import parse_json_trees
from bitsift.treebank.arrays import MAX_DEPTH
from bitsift.treebank.bracket_parser import parse_brackets
from bitsift.treebank.conversion import coerce_treebank
from bitsift.trees.topology import remove_wrappers
from tests.trees.oracles import (
    TOY_TREES,
    list_expected_nodes,
    list_nodes,
    nested_trees,
    to_brackets,
    to_dicts,
)

forests = st.lists(nested_trees, min_size=1, max_size=4)


def format_word(number, head, tag="X", separator="\t"):
    return separator.join([str(number), "w", "w", tag, "_", "_", str(head), "dep", "_", "_"]) + "\n"


SENTENCES = (
    "# text = Dogs don't bark\n"
    + format_word(1, 4, "NOUN")
    + format_word("2-3", "_", "_")
    + format_word(2, 4, "AUX")
    + format_word(3, 2, "PART")
    + format_word("3.1", "_", "VERB")
    + format_word(4, 0, "VERB")
    + "\n# text = Café\n"
    + format_word(1, 0, "NOUN")
    + "\n"
)


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, name="trees.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trees(tmp_path / name, **options)

    return write_and_read


@pytest.mark.kernel
@given(forests, st.sampled_from([" ", "\n", "\t ", "\r\n  "]), st.sampled_from(["", "\n", "\n\n"]))
def test_brackets_round_trip_with_any_whitespace(trees, space, tree_separator):
    text = tree_separator.join(to_brackets(tree, space) for tree in trees)
    assert list_nodes(parse_brackets(text.encode())) == list_expected_nodes(trees)


@pytest.mark.kernel
@given(st.text("()a é\n#<>", max_size=25))
def test_arbitrary_text_parses_or_raises_with_line_number(text):
    try:
        trees = parse_brackets(text.encode(), "f")
    except InputError as error:
        line = int(str(error).split(",")[1].removeprefix(" line "))
        assert 1 <= line <= text.count("\n") + 1
    else:
        assert np.all(np.diff(trees.levels, prepend=-1) <= 1)
        assert "#" in text or "<" in text or len(trees.levels) == text.count(")")


@given(forests, st.data())
def test_missing_closing_bracket_raises(trees, data):
    text = "\n".join(map(to_brackets, trees))
    index = data.draw(st.sampled_from([i for i, c in enumerate(text) if c == ")"]))
    with pytest.raises(InputError, match=rf"f, line {text.count(chr(10), 0, index) + 1},"):
        parse_brackets((text[:index] + " " + text[index + 1 :]).encode(), "f")


def split_into_blocks(text, block_size):
    return [text[start : start + block_size] for start in range(0, len(text), block_size)]


@given(st.text('[]{},:"a1 \n', max_size=12), st.integers(1, 9))
def test_json_error_location_is_independent_of_block_size(suffix, block_size):
    def parse_or_describe_error(blocks):
        try:
            return list_nodes(parse_json_trees(blocks, "f"))
        except InputError as error:
            return str(error)

    text = '[["a", "w"],\n ["b", "w"], ["c", "w"], ' + suffix
    assert parse_or_describe_error(split_into_blocks(text, block_size)) == parse_or_describe_error(
        [text]
    )


@given(forests, st.sampled_from([None, 2]), st.integers(1, 300))
def test_json_and_nltk_trees_match_oracle(trees, indent, block_size):
    dicts = list(map(to_dicts, trees))
    texts = [json.dumps(form, indent=indent) for form in (dicts, trees, {"trees": dicts})]
    for text in [*texts, "\n".join(map(json.dumps, dicts))]:
        assert list_nodes(
            parse_json_trees(split_into_blocks(text, block_size), "f")
        ) == list_expected_nodes(trees)

    def to_nltk(tree):
        return tree if isinstance(tree, str) else nltk.Tree(tree[0], map(to_nltk, tree[1:]))

    assert list_nodes(coerce_treebank(map(to_nltk, trees))) == list_expected_nodes(trees)


@st.composite
def draw_heads(draw):
    """Draw the head of each word number, such that the words form one tree."""
    order = draw(st.permutations(range(1, draw(st.integers(1, 9)) + 1)))
    heads = {w: draw(st.sampled_from(order[:i])) if i else 0 for i, w in enumerate(order)}
    return dict(sorted(heads.items()))


@pytest.mark.kernel
@given(st.lists(draw_heads(), min_size=1, max_size=3), st.integers(20, 300))
def test_conllu_matches_oracle_for_any_block_size(head_maps, block_size):
    def build_tree(heads, number):
        return [f"T{number}", "w", *(build_tree(heads, w) for w in heads if heads[w] == number)]

    text = "".join(
        "# c\n" + "".join(format_word(w, head, f"T{w}") for w, head in heads.items()) + "\n"
        for heads in head_maps
    )
    expected = [build_tree(heads, min(heads, key=heads.get)) for heads in head_maps]
    assert list_nodes(
        parse_conllu(split_into_blocks(text, block_size), "f")
    ) == list_expected_nodes(expected)


FILE_VARIANTS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no last line end": str.rstrip,
    "blank lines": lambda text: "\n\n" + text.replace("\n", "\n \n"),
    "trailing tabs": lambda text: text.replace("\n", "\t\t\n"),
    "spaces for tabs": lambda text: text.replace("\t", "   "),
    "no blank lines": lambda text: text.replace("\n\n", "\n"),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
@pytest.mark.parametrize(
    "text", ["\n".join(TOY_TREES), SENTENCES, '[{"label": "é",\n"children": [[1]]}]']
)
def test_trees_are_invariant_to_encoding_and_whitespace(read_content, text, variant):
    assert list_nodes(read_content(FILE_VARIANTS[variant](text))) == list_nodes(read_content(text))


def test_conllu_skips_ranges_and_empty_nodes(read_content):
    nodes = [node[:2] for node in list_nodes(read_content(SENTENCES))]
    assert nodes == [(0, "VERB"), (1, "NOUN"), (1, "AUX"), (2, "PART"), (0, "NOUN")]
    assert read_content(SENTENCES, label="DEPREL").label_names == ("dep",)


@pytest.mark.parametrize("form", ["( {} )", "({})", "(ROOT {})", "(TOP\n  {})", "(SENT {})"])
def test_wrapper_root_is_removed(read_content, form):
    wrapped = read_content("\n".join(form.format(tree) for tree in TOY_TREES))
    assert list_nodes(remove_wrappers(wrapped)) == list_nodes(read_content("\n".join(TOY_TREES)))
    assert "--keep-wrapper" in profile_trees(wrapped).notes[0]
    assert "Every root" in profile_trees(wrapped, keep_wrapper=True).notes[0]


def test_non_wrapper_roots_are_kept(read_content):
    trees = read_content("(ROOT (A a) (B b)) (S (VP v)) (S (S (VP v)))")
    assert remove_wrappers(trees) is trees


def test_banners_comments_and_tags_are_skipped(read_content):
    text = (
        f"*x* Copyright (C) *x*\n<s id=1>{TOY_TREES[0]}</s>\n"
        f"# (not a tree\n{TOY_TREES[1]} ; note\n{TOY_TREES[2]}"
    )
    assert list_nodes(read_content(text)) == list_nodes(read_content(" ".join(TOY_TREES)))
    assert list_nodes(read_content('// made today\n# by me\n["a", "w"]')) == [(0, "a", 1)]


def test_json_label_and_child_keys_are_detected(read_content):
    tree = {"name": "a", "meta": {"by": 1}, "left": {"name": 2.0}, "kids": [{"name": "c"}]}
    trees = read_content(json.dumps(tree))
    assert [node[:2] for node in list_nodes(trees)] == [(0, "a"), (1, "2"), (1, "c")]
    assert "'name'" in trees.guesses[0]
    assert read_content('{"cat": "S", "children": [{"cat": "N"}]}', label="cat").label_names == (
        "S",
        "N",
    )


def test_directory_is_read_and_skipped_files_are_reported(tmp_path):
    (tmp_path / "00").mkdir()
    files = {
        "00/a.mrg": TOY_TREES[0],
        "b.mrg": TOY_TREES[1],
        "README": "About",
        ".hidden": "(",
        "empty": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    trees = read_trees(tmp_path)
    assert list_nodes(trees) == list_nodes(parse_brackets(" ".join(TOY_TREES[:2]).encode()))
    assert trees.guesses == ("Skipped 2 files without trees: 'README' and 'empty'.",)
    (tmp_path / "00/a.mrg").write_text("\n(S")
    with pytest.raises(InputError, match=r"a\.mrg, line 2"):
        read_trees(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("# only this\n", "contains no trees"),
        ("[]", "contains no trees"),
        ("\nMy trees\n(a (b c))", "line 2: this is not the start"),
        ("(a (b c))\n(a (b c)\n(a (b c))", "line 2, .* never closed"),
        ("(a (b c))\n\n(a (b c)))", "line 3, .* is unmatched"),
        ("(a (b c))\na (b c))", "line 2, .* outside any tree"),
        ("(a\n())", "line 2, .* empty"),
        (format_word(1, 0) + "2\tw\n", "line 2: a word needs 10 columns"),
        (format_word(1, 0) + format_word(3, 1), "line 2: the IDs"),
        (format_word(1, 0) + format_word(2, "_"), "line 2: the HEAD, in column 7"),
        (format_word(1, 0) + format_word(2, 3), "line 2: the HEAD is not a word"),
        (
            "# c\n" + format_word(1, 0) + format_word(2, 0),
            "line 2: .* exactly one word with HEAD 0",
        ),
        (
            format_word(1, 0) + "\n" + format_word(1, 0) + format_word(2, 3) + format_word(3, 2),
            "line 4: .* a cycle",
        ),
        ('[{"label": "a"},\n{"label": }]', "line 2, column 11"),
        ('[{"label": "a"}', "line 1, .*Expecting ','"),
        ('{"label": "a"}\n{"label": "a", "children": [{"x": 1}]}', "line 2 .* no 'label'"),
        ('{"cat": "a"}', "no label was found among 'cat'.*`label`"),
    ],
)
def test_malformed_tree_error_includes_file_and_line(read_content, text, message):
    with pytest.raises(InputError, match=rf"trees\.txt.*{message}"):
        read_content(text)


DEEP_TREE_BUILDERS = {
    "brackets": lambda n: "(a " * n + "(b w)" + ")" * n,
    "json": lambda n: '{"label": "a", "children": [' * n + '{"label": "b"}' + "]}" * n,
    "conllu": lambda n: "".join(format_word(i + 1, i, "a" if i < n else "b") for i in range(n + 1)),
}


@pytest.mark.parametrize("form", DEEP_TREE_BUILDERS)
def test_deep_tree_is_read_and_depth_over_limit_raises(read_content, form):
    trees = read_content(DEEP_TREE_BUILDERS[form](10_000))
    assert trees.levels.tolist() == list(range(10_001))
    assert trees.label_names == ("a", "b")
    with pytest.raises(InputError, match="100,000 levels deep"):
        read_content(DEEP_TREE_BUILDERS[form](MAX_DEPTH + 10))


def test_json_tree_of_maximum_depth_is_read(read_content):
    assert read_content(DEEP_TREE_BUILDERS["json"](MAX_DEPTH)).levels[-1] == MAX_DEPTH


def test_json_nesting_beyond_thread_stack_raises_depth_error():
    with pytest.raises(InputError, match="100,000 levels deep"):
        parse_json_trees(['["a", ' * 3_000_000], "f")


def test_deep_nltk_tree_is_profiled_and_cyclic_tree_raises():
    tree = nltk.Tree("b", ["w"])
    for _ in range(10_000):
        tree = nltk.Tree("a", [tree])
    assert len(profile_trees(tree, resamples=20).levels) == 10_001
    tree[0] = tree
    with pytest.raises(InputError, match="levels deep"):
        profile_trees(tree)


def test_public_treebanks_match_published_sizes(public_data):
    sst = read_trees(public_data / "trees/sst_train.txt")
    assert (len(sst), len(sst.levels), sst.words.sum()) == (8544, 318_582, 163_563)
    gum = read_trees(public_data / "trees/GUM_news_nasa.ptb")
    assert (len(gum), len(gum.levels), gum.words.sum()) == (50, 2249, 1266)
    pud = read_trees(public_data / "trees/en_pud-ud-test.conllu")
    words = [1000, 5215, 5919, 4559, 2519, 1228, 501, 177, 54, 8]
    assert np.bincount(pud.levels).tolist() == words


def test_wrapper_with_id_node_is_removed(tmp_path):
    path = tmp_path / "saga.psd"
    path.write_text("( (IP (NP a) (VB b)) (ID SAGA,1))\n( (CP (NP a) (VB b)) (ID SAGA,2))\n")
    assert profile_trees(read_trees(path), resamples=20).label_names == ("CP", "IP", "NP", "VB")


@pytest.mark.parametrize("text", ["((A,B),(C,D));\n", "((A:0.1,B:0.2)C:0.3,D:1)E;\n"])
def test_newick_error_names_format(tmp_path, text):
    (tmp_path / "tree.txt").write_text(text)
    with pytest.raises(InputError, match="Newick"):
        read_trees(tmp_path / "tree.txt")


def test_xpos_is_used_if_upos_is_unspecified(tmp_path):
    path = tmp_path / "parsed.conll"
    path.write_text("1\ta\t_\t_\tNN\t_\t2\tsubj\t_\t_\n2\tb\t_\t_\tVB\t_\t0\troot\t_\t_\n")
    trees = read_trees(path)
    assert trees.label_names == ("NN", "VB")
    assert "XPOS" in trees.guesses[0]


BRACKETS = "(S (A x) (B y))"


@pytest.mark.parametrize("form", [list, pd.Series, pl.Series, pd.DataFrame, pl.DataFrame])
def test_string_column_is_parsed_and_missing_tree_raises(form):
    assert coerce_treebank(form([BRACKETS] * 2)).levels.tolist() == [0, 1, 1] * 2
    with pytest.raises(InputError, match="Tree 3: it is missing"):
        profile_trees(form([BRACKETS, BRACKETS, None]))
    with pytest.raises(InputError, match="Tree 1: it is missing"):
        profile_trees(form([None, BRACKETS]))


def test_multi_column_frame_raises():
    with pytest.raises(InputError, match="got 2 columns"):
        profile_trees(pd.DataFrame({"id": [1], "tree": [BRACKETS]}))


def test_summary_uses_singular_for_one_tree():
    assert profile_trees([BRACKETS]).summary().startswith("1 tree, 3 nodes, 3 labels.")
