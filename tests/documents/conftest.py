from functools import partial

import pytest
from huggingface_hub import cached_assets_path

from tests.documents.tiny_encoder import write_encoder


@pytest.fixture(scope="module")
def temporary_conversion_cache(tmp_path_factory):
    """Keep the converted copies of temporary encoders out of the user's cache."""
    get_path = partial(cached_assets_path, assets_dir=tmp_path_factory.mktemp("assets"))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("bitsift.documents.encoders.conversion.cached_assets_path", get_path)
        yield


@pytest.fixture(scope="module")
def encoder_directory(tmp_path_factory, temporary_conversion_cache):
    """The directory of a tiny BERT encoder that separates the topics of `make_tickets`."""
    return write_encoder(tmp_path_factory.mktemp("encoder"))
