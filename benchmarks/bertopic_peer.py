"""BERTopic at its defaults, from a JSON Lines file to labels.

This script runs in BERTopic's own environment, so it imports nothing from the project:
``python bertopic_peer.py INPUT OUTPUT ENCODER [K]``. Outliers are given to the nearest topic, which
raises BERTopic's scores. With K, k-means replaces HDBSCAN, as BERTopic's documentation advises.
"""

import gzip
import json
import sys
from pathlib import Path

from bertopic import BERTopic
from sentence_transformers import SentenceTransformer
from sklearn.cluster import KMeans


def fit_labels(texts, encoder_name, cluster_count):
    encoder = SentenceTransformer(encoder_name, device="cpu", local_files_only=True)
    embeddings = encoder.encode(texts)
    clusterer = KMeans(cluster_count) if cluster_count else None
    model = BERTopic(embedding_model=encoder, hdbscan_model=clusterer)
    labels, _ = model.fit_transform(texts, embeddings)
    if -1 in labels and max(labels) >= 0:
        labels = model.reduce_outliers(texts, labels, strategy="embeddings", embeddings=embeddings)
    return [int(label) for label in labels]


if __name__ == "__main__":
    input_path, output_path, encoder_name, *cluster_count = sys.argv[1:]
    with gzip.open(input_path, "rt", encoding="utf-8") as file:
        texts = [json.loads(line)["text"] or "" for line in file]
    labels = fit_labels(texts, encoder_name, int(cluster_count[0]) if cluster_count else None)
    Path(output_path).write_text(json.dumps(labels))
