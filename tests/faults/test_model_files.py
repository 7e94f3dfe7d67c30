"""Corrupt, foreign and newer model files are rejected, and loading executes no code."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bitsift import InputError, load, save, serialization
from bitsift.serialization import FORMAT_VERSION, KINDS, load_state, save_state

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures").glob("format-?/*.bitsift"))
MODEL_FILES = st.sampled_from(FIXTURES)


def get_fixture_id(model):
    return f"{model.parent.name}-{model.stem}"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.bitsift"


def read_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def write_with_header(path, model, /, **changes):
    members = read_members(model)
    header = json.loads(members["model.json"]) | changes
    return write_members(path, members | {"model.json": json.dumps(header)})


def is_loadable_or_rejected(path):
    try:
        return type(load(path)).__name__ in KINDS
    except InputError as error:
        return str(path) in str(error)


def test_every_kind_has_a_loadable_fixture():
    assert {type(load(model)).__name__ for model in FIXTURES} == set(KINDS)


@pytest.mark.parametrize("model", FIXTURES, ids=get_fixture_id)
def test_save_load_round_trip_is_byte_identical(path, model):
    save(load(model), path)
    first_content = path.read_bytes()
    save(load(path), path)
    assert path.read_bytes() == first_content


@given(MODEL_FILES, st.floats(0, 1, exclude_max=True))
def test_truncated_file_is_rejected(path, model, fraction):
    content = model.read_bytes()
    path.write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(InputError, match="damaged"):
        load(path)


@given(MODEL_FILES, st.integers(0), st.integers(1, 255))
def test_modified_byte_is_rejected_or_has_no_effect(path, model, index, xor_mask):
    save(load(model), path)
    original = path.read_bytes()
    content = bytearray(original)
    content[index % len(content)] ^= xor_mask
    path.write_bytes(content)
    try:
        loaded = load(path)
    except InputError:
        return
    save(loaded, path)
    assert path.read_bytes() == original


def iter_json_slots(value):
    """Yield the container and key of every value in some JSON."""
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], list | dict):
            yield from iter_json_slots(value[key])


@given(MODEL_FILES, st.integers(0), st.sampled_from([None, -1, 10**30, 0.5, "x", [], {}, [[1]]]))
def test_invalid_state_value_raises_only_input_error(path, model, index, value):
    """Some replacements give a valid model, so this tests only the type of any exception."""
    header = json.loads(read_members(model)["model.json"])
    slots = list(iter_json_slots(header))
    container, key = slots[index % len(slots)]
    container[key] = value
    assert is_loadable_or_rejected(write_with_header(path, model, **header))


@pytest.mark.parametrize("value", [None, -1, 0.5, "x", [], {}])
@pytest.mark.parametrize("model", FIXTURES, ids=get_fixture_id)
def test_invalid_envelope_value_is_rejected(path, model, value):
    header = json.loads(read_members(model)["model.json"])
    for changes in [
        {"format": value},
        {"model": value},
        {"model": header["model"] | {"kind": value}},
        {"model": header["model"] | {"state": value}},
    ]:
        with pytest.raises(InputError, match="damaged"):
            load(write_with_header(path, model, **changes))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"format": "other"}, "expected format 'bitsift', got 'other'"),
        ({"model": {"kind": "Path", "state": None}}, "unknown model kind 'Path'"),
        ({"model": {"dict": {}}}, "contains no model"),
    ],
)
def test_header_check_reports_its_reason(path, changes, reason):
    with pytest.raises(InputError, match=reason):
        load(write_with_header(path, FIXTURES[0], **changes))


@pytest.mark.parametrize("member", ["model.json", "0.npy"])
def test_missing_archive_member_is_rejected(path, member):
    members = next(members for members in map(read_members, FIXTURES) if "0.npy" in members)
    del members[member]
    with pytest.raises(InputError, match=f"damaged.*{member}"):
        load(write_members(path, members))


def test_missing_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"model\.bitsift does not exist"):
        load(tmp_path)


def test_size_limit_applies_to_saving_and_loading(tmp_path, monkeypatch):
    path, state = tmp_path / "state.zip", np.zeros(10_000)
    save_state(state, path)
    size = sum(map(len, read_members(path).values()))
    monkeypatch.setattr(serialization, "MAX_UNCOMPRESSED_BYTES", size)
    assert load_state(path).tolist() == state.tolist()

    monkeypatch.setattr(serialization, "MAX_UNCOMPRESSED_BYTES", size - 1)
    assert path.stat().st_size < size - 1  # The limit concerns the uncompressed size.
    with pytest.raises(InputError, match="uncompressed size exceeds"):
        load_state(path)
    with pytest.raises(InputError, match="limit of a model file"):
        save_state(state, tmp_path / "large.zip")
    assert list(tmp_path.iterdir()) == [path]


class SequentialIB:
    """An unrelated class with the name and the interface of a supported one."""

    def to_state(self):
        return {}


@pytest.mark.parametrize(
    ("write", "model"),
    [(save, {"a": 1}), (save, SequentialIB()), (save_state, {"nested": SequentialIB()})],
)
def test_unsupported_class_is_not_saved(tmp_path, write, model):
    with pytest.raises(InputError, match="Cannot save"):
        write(model, tmp_path / "model.bitsift")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("model", FIXTURES, ids=get_fixture_id)
def test_saved_kind_is_independent_of_class_name(path, model):
    loaded = load(model)
    model_class = type(loaded)
    class_name, model_class.__name__ = model_class.__name__, "Renamed"
    try:
        save(loaded, path)
    finally:
        model_class.__name__ = class_name
    actual, expected = (json.loads(read_members(file)["model.json"]) for file in (path, model))
    assert actual["model"]["kind"] == expected["model"]["kind"]


def test_newer_format_version_requests_upgrade(path):
    with pytest.raises(InputError, match="Upgrade"):
        load(write_with_header(path, FIXTURES[0], version=FORMAT_VERSION + 1))


class PicklePayload:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_loading_executes_no_code(path, tmp_path):
    payload = PicklePayload(tmp_path / "executed")
    array = io.BytesIO()
    np.save(array, np.array([payload]), allow_pickle=True)
    model = next(model for model in FIXTURES if "0.npy" in read_members(model))
    for write_file in [
        lambda: path.write_bytes(pickle.dumps(payload)),
        lambda: write_members(path, read_members(model) | {"0.npy": array.getvalue()}),
        lambda: write_with_header(
            path, model, model={"kind": "os.system", "state": "touch executed"}
        ),
        lambda: write_members(path, {"model.json": "[" * 100_000}),
        lambda: write_with_header(path, model, format="another"),
    ]:
        write_file()
        with pytest.raises(InputError, match="not a bitsift model"):
            load(path)
    assert not payload.path.exists()


@pytest.mark.parametrize("model", FIXTURES, ids=get_fixture_id)
def test_command_rejects_model_of_other_analysis(cli, tmp_path, model):
    (tmp_path / "new.txt").write_text("some words\n")
    is_document_model = type(load(model)).__module__.startswith("bitsift.documents")
    result = cli("simulate", model) if is_document_model else cli("assign", model, "new.txt")
    assert result.status == 2
    assert "model" in result.err


def test_saved_model_contains_no_documents(cli, tmp_path):
    topics = ["card bill fee refund", "crash login screen error"]
    (tmp_path / "docs.csv").write_text(
        "id,text\n" + "".join(f"customer{i},{topics[i % 2]} {'again ' * i}\n" for i in range(37))
    )
    assert cli("cluster", "docs.csv", "--k=2", "--out=out", "--jobs=1").status == 0
    members = read_members(tmp_path / "out/model.bitsift")
    content = json.loads(members.pop("model.json"))
    # A name is a phrase that several documents share.
    assert len(content["model"]["state"]["dict"].pop("names")) == 2
    header = json.dumps(content).encode()
    assert b"refund" in header
    assert b"customer" not in header
    assert b"bill fee" not in header
    for content in members.values():
        assert not {37, 38} & set(np.load(io.BytesIO(content)).shape)
