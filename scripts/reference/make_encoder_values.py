"""Writes tests/reference/encoders.json: what transformers makes of the tiny encoders, and what
sentence-transformers makes of the published ones.

It needs the packages in requirements.txt: python3 -m scripts.reference.make_encoder_values
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import sentence_transformers
import torch
import transformers
from tokenizers import Tokenizer

from scripts.reference.make_values import OUTPUT, PROMPTS, one_case_a_line
from tests.reference.tiny_encoders import CLASSES, QUERY, TEXTS, begin_encoder
from tests.reference.tiny_families import write_model

EMBEDDERS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "intfloat/e5-small-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
# The last is longer than any of the models takes.
PASSAGES = [
    "A dog barks at night.",
    "Ça coûte 12,50 € — NAÏVE café, Straße! 今天天气很好。 Привет, мир 🐱 ﬁn ①",
    " ".join(PROMPTS * 4),
]
KEPT_DIMENSIONS = slice(None, None, 8)


def rounded(values: Any) -> list[float]:
    return [round(float(value), 7) for value in values]


def tiny(name: str, folder: Path) -> dict[str, Any]:
    write_model(folder, *begin_encoder(name, folder))
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    model = getattr(transformers, CLASSES[name][0]).from_pretrained(folder).eval()

    def run(*texts: str) -> Any:
        encoding = tokenizer.encode(*texts)
        return model(torch.tensor([encoding.ids]), token_type_ids=torch.tensor([encoding.type_ids]))

    if name.endswith("-scorer"):
        return {
            "model": name,
            "scores": rounded(run(QUERY, text).logits.sigmoid() for text in TEXTS),
        }
    states = [run(text).last_hidden_state[0] for text in TEXTS]
    return {
        "model": name,
        "mean": [rounded(rows.mean(0)) for rows in states],
        "cls": [rounded(rows[0]) for rows in states],
        "last": [rounded(rows[-1]) for rows in states],
    }


def main() -> None:
    torch.set_grad_enabled(False)
    cases = []
    for name in CLASSES:
        with tempfile.TemporaryDirectory() as folder:
            cases.append(tiny(name, Path(folder)))
    for name in EMBEDDERS:
        vectors = sentence_transformers.SentenceTransformer(name).encode(PASSAGES)
        cases.append(
            {"model": name, "every_eighth": [rounded(v[KEPT_DIMENSIONS]) for v in vectors]}
        )
    scores = sentence_transformers.CrossEncoder(RERANKER).predict(
        [(QUERY, text) for text in PASSAGES]
    )
    cases.append({"model": RERANKER, "scores": rounded(scores)})

    source = ", ".join(
        f"{m.__name__} {m.__version__}" for m in (transformers, sentence_transformers)
    )
    text = f'{{"source": "{source}",\n"passages": {json.dumps(PASSAGES)},\n'
    text += f'"cases": {one_case_a_line(cases)}}}\n'
    (OUTPUT / "encoders.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
