"""Every interface to term selection has the options of `TermSettings`."""

import inspect
from dataclasses import asdict
from typing import get_args, get_type_hints

import pytest

from bitsift import TermCounter, cluster_documents, find_topics
from bitsift.cli.document_options import WordOptions
from bitsift.documents.features.term_settings import TermSettings
from tests.documents.corpora import NOISE_WORDS, make_tickets

DEFAULTS = asdict(TermSettings())
CLUSTERING_PARAMETERS = {
    "texts",
    "k",
    "max_k",
    "granularity",
    "encoder",
    "embeddings",
    "namer",
    "algorithm",
    "n_init",
    "truth",
    "by",
    "random_state",
}


@pytest.mark.parametrize(("function", "stem"), [(TermCounter, False), (cluster_documents, True)])
def test_signature_matches_term_settings(function, stem):
    parameters = inspect.signature(function).parameters
    names = parameters.keys() - CLUSTERING_PARAMETERS - {"n_jobs"}
    assert {name: parameters[name].default for name in names} == DEFAULTS | {"stem": stem}
    assert {name: parameters[name].annotation for name in names} == get_type_hints(TermSettings)


def test_find_topics_keywords_match_term_settings():
    (keywords,) = get_args(get_type_hints(find_topics)["word_options"])
    assert get_type_hints(keywords) == get_type_hints(TermSettings)


def test_command_line_options_match_term_settings():
    assert asdict(WordOptions()).keys() == DEFAULTS.keys()
    expected = DEFAULTS | {"stop_words": [], "keep_words": []}
    assert WordOptions(stem=False).to_keywords() == expected
    # Unless it is given, each analysis applies its own default.
    del expected["stem"]
    assert WordOptions().to_keywords() == expected


@pytest.mark.parametrize("command", ["cluster", "topics"])
def test_min_documents_is_applied_and_recorded(cli, tmp_path, command):
    (tmp_path / "tickets.txt").write_text("\n".join(make_tickets()[0]))
    result = cli(command, "tickets.txt", "--k", 3, "--min-documents", 22, "--json").json
    assert result["settings"]["min_documents"] == 22
    groups = result["clusters" if command == "cluster" else "topics"]
    assert not {word for group in groups for word in group["top_words"]} & set(NOISE_WORDS)
