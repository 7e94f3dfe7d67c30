"""The default encoders, which the first run downloads, and the behaviour without a network."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bitsift import cluster_documents
from bitsift.documents.encoders.selection import ENGLISH_ENCODER, MULTILINGUAL_ENCODER
from bitsift.documents.encoders.sources import normalize_embeddings
from bitsift.documents.encoders.transformer import load_transformer
from tests.core.interpreter import run_python
from tests.documents.corpora import make_tickets, shuffle_words

NOUNS = frozendict(
    animals="horse tiger rabbit zebra giraffe monkey wolf donkey lion elephant goat camel leopard "
    "squirrel deer sheep fox gorilla cheetah antelope hamster beaver panda hyena",
    fruits="banana mango peach cherry lemon grape melon apricot plum pear papaya raspberry "
    "strawberry pineapple coconut blueberry tangerine lime guava pomegranate grapefruit "
    "watermelon nectarine cranberry",
    instruments="violin trumpet piano cello flute guitar clarinet trombone harp oboe saxophone "
    "banjo accordion tuba ukulele bassoon viola harmonica mandolin xylophone drum harpsichord "
    "fiddle synthesizer",
)
#: For each intent, requests in English, each followed by its translation into German.
REQUESTS = frozendict(
    password="""
        I have forgotten my password | Ich habe mein Passwort vergessen
        I cannot log in with my password | Ich kann mich mit dem Passwort nicht anmelden
        How do I reset the password | Wie kann ich das Passwort zurücksetzen
        The new password is not accepted | Das neue Passwort wird nicht akzeptiert
        My login is locked | Mein Login ist gesperrt
        Where can I change my password | Wo kann ich mein Passwort ändern
        The login says that the password is wrong | Der Login sagt, dass das Passwort falsch ist
        I do not know my username and password | Ich kenne Benutzername und Passwort nicht
        My password has expired | Mein Passwort ist abgelaufen
        I need a new password for the login | Ich brauche ein neues Passwort für den Login
        The link to reset the password is broken | Der Link für das neue Passwort ist kaputt
        Someone has stolen my password | Jemand hat mein Passwort gestohlen""",
    parcel="""
        My parcel has not been delivered | Mein Paket wurde nicht geliefert
        When will the parcel be delivered | Wann wird das Paket geliefert
        The courier has lost my parcel | Der Kurier hat mein Paket verloren
        The delivery is a week late | Die Lieferung ist eine Woche zu spät
        Where is my parcel now | Wo ist mein Paket jetzt
        The parcel arrived damaged | Das Paket ist beschädigt angekommen
        I am still waiting for the delivery | Ich warte noch auf die Lieferung
        The parcel was left with a neighbour | Das Paket wurde bei einem Nachbarn abgegeben
        Can I track the delivery of the parcel | Kann ich die Lieferung des Pakets verfolgen
        The courier did not come with the delivery | Der Kurier kam nicht mit der Lieferung
        Has the parcel been shipped yet | Wurde das Paket schon verschickt
        The parcel went to another street | Das Paket ging an eine andere Straße""",
    invoice="""
        The amount on the invoice is too high | Der Betrag auf der Rechnung ist zu hoch
        I have paid the invoice twice | Ich habe die Rechnung doppelt bezahlt
        Why is there a fee on my invoice | Warum ist eine Gebühr auf meiner Rechnung
        The tax on the invoice is too much | Die Steuer auf der Rechnung ist zu viel
        I was charged a fee twice | Mir wurde eine Gebühr doppelt berechnet
        Can I pay the invoice in instalments | Kann ich die Rechnung in Raten bezahlen
        The discount is missing from the invoice | Der Rabatt fehlt auf der Rechnung
        I want the amount that I paid back | Ich will den bezahlten Betrag zurück
        The price on the invoice has gone up | Der Preis auf der Rechnung ist gestiegen
        I cannot pay such a high fee | Ich kann eine so hohe Gebühr nicht bezahlen
        When is the payment of the invoice due | Wann ist die Zahlung der Rechnung fällig
        The invoice shows the price in dollars | Die Rechnung zeigt den Preis in Dollar""",
)


def embed_texts(encoder, texts):
    transformer = load_transformer(*encoder)
    return normalize_embeddings(transformer.encode_tokens(transformer.tokenize(texts), 1))


@pytest.mark.parametrize(
    ("encoder", "paraphrases"),
    [
        (ENGLISH_ENCODER, ["The shipment never showed up", "Cannot remember my login code"]),
        (MULTILINGUAL_ENCODER, ["Mi paquete no ha llegado", "パスワードを忘れました"]),
    ],
    ids=["english", "multilingual"],
)
def test_paraphrases_are_closer_than_unrelated_texts(encoder, paraphrases):
    originals = embed_texts(encoder, ["My parcel has not arrived", "I forgot the password"])
    cosines = originals @ embed_texts(encoder, paraphrases).T
    assert np.diag(cosines).min() > np.diag(cosines[::-1]).max() + 0.2


def test_end_of_long_document_affects_its_embedding():
    start = "The committee met again to discuss the budget for the coming year. " * 40
    endings = ["The striker scored a late goal in the cup final. ", "Bake the cake in the oven. "]
    documents = embed_texts(ENGLISH_ENCODER, [start + ending * 20 for ending in endings])
    cosines = documents @ embed_texts(ENGLISH_ENCODER, ["football match", "dessert recipe"]).T
    assert np.diag(cosines).min() > np.diag(cosines[::-1]).max() + 0.05


def test_themes_without_shared_words_are_found_by_meaning():
    nouns = [noun for words in NOUNS.values() for noun in words.split()]
    texts = [f"{opening} {noun}" for noun in nouns for opening in ("What about the", "This is my")]
    truth = np.repeat(list(NOUNS), 48)
    assert cluster_documents(texts, 3, encoder="none", truth=truth).truth.ami < 0.2
    result = cluster_documents(texts, 3, truth=truth)
    assert result.encoder["name"] == ENGLISH_ENCODER[0]
    assert result.truth.ami > 0.8


def test_requests_in_two_languages_are_clustered_by_intent():
    rows = [
        (text.strip(), intent, language)
        for intent, requests in REQUESTS.items()
        for line in requests.strip().splitlines()
        for language, text in enumerate(line.split("|"))
    ]
    texts, intents, languages = zip(*rows, strict=True)
    result = cluster_documents(texts, 3)
    assert result.encoder["name"] == MULTILINGUAL_ENCODER[0]
    assert adjusted_rand_score(intents, result.labels) > 0.9
    assert adjusted_rand_score(languages, result.labels) < 0.05


def test_default_run_uses_pinned_encoder_on_short_documents():
    texts, truth = make_tickets(20)
    result = cluster_documents(texts, truth=truth)
    assert (result.encoder["name"], result.encoder["revision"]) == ENGLISH_ENCODER
    assert (result.k, result.truth.accuracy) == (3, 1)
    assert result.model.predict(texts).tolist() == result.labels.tolist()
    assert any(ENGLISH_ENCODER[0] in note for note in result.notes)


def test_default_run_does_not_encode_long_documents():
    result = cluster_documents(make_tickets(20, n_topic_words=30, n_noise_words=60)[0], 3)
    assert result.encoder is None
    assert any("only their words count" in note for note in result.notes)


def test_default_run_finds_one_cluster_in_shuffled_words():
    assert cluster_documents(shuffle_words(make_tickets(20)[0])).k == 1


@pytest.fixture
def hub_socket():
    """A loopback socket that refuses connections, or after `listen` never answers them."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server


def get_hub_environment(server):
    endpoint = f"http://127.0.0.1:{server.getsockname()[1]}"
    return {"HF_ENDPOINT": endpoint, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


def run_cluster_with_empty_cache(directory, server, *options):
    (directory / "tickets.txt").write_text("\n".join(make_tickets(20)[0]))
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment = inherited | get_hub_environment(server) | {"HF_HOME": str(directory / "cache")}
    arguments = "cluster", directory / "tickets.txt", "--k=3", "--out", directory / "out", *options
    command = [sys.executable, "-m", "bitsift", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_cached_encoder_is_loaded_without_network_request(hub_socket):
    load_transformer(*ENGLISH_ENCODER)
    hub_socket.listen()
    code = "from bitsift.documents.encoders.transformer import load_transformer\n"
    run_python(f"{code}load_transformer(*{ENGLISH_ENCODER!r})", **get_hub_environment(hub_socket))
    hub_socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        hub_socket.accept()


def test_auto_falls_back_to_words_and_reports_it(tmp_path, hub_socket):
    process = run_cluster_with_empty_cache(tmp_path, hub_socket)
    assert process.returncode == 0, process.stderr
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert "Clustered by words only" in " ".join(process.stdout.split())
    assert "Clustered by words only" in result["verdict"]
    expected = cluster_documents(make_tickets(20)[0], 3, encoder="none")
    assert (result["encoder"], result["labels"]) == (None, expected.labels.tolist())


def test_unavailable_named_encoder_is_an_error(tmp_path, hub_socket):
    process = run_cluster_with_empty_cache(tmp_path, hub_socket, "--encoder=all-MiniLM-L6-v2")
    assert process.returncode == 2
    assert "--encoder 'all-MiniLM-L6-v2' cannot be loaded" in " ".join(process.stderr.split())
    assert "Traceback" not in process.stderr
    assert not (tmp_path / "out").exists()


def test_unresponsive_hub_times_out_within_seconds(tmp_path, hub_socket):
    hub_socket.listen()
    code = f"""
import time
import pytest
from bitsift.documents.encoders.files import EncoderFiles, EncoderUnavailableError

with pytest.raises(EncoderUnavailableError, match="Timeout"):
    EncoderFiles.locate(*{ENGLISH_ENCODER!r})
print(time.time())
"""
    environment = get_hub_environment(hub_socket) | {"HF_HUB_CACHE": str(tmp_path)}
    with ThreadPoolExecutor() as executor:
        future = executor.submit(run_python, code, **environment)
        hub_socket.settimeout(60)
        with hub_socket.accept()[0]:
            request_time = time.time()
            assert float(future.result().stdout) - request_time < 10
