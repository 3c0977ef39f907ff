"""A retrieval pipeline in LangChain that embeds, reranks and answers through one port.

It starts a daemon with three models, and checks each step's bits against a daemon that has only
that step's model. Run it from the top of the repository: python3 -m scripts.clients.retrieval
"""

import json
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cohere
from langchain_cohere import CohereRerank
from langchain_core.documents import Document
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI, OpenAIEmbeddings

from scripts.bench.daemon import Daemon

MODELS = {
    "embedder": "sentence-transformers/all-MiniLM-L6-v2",
    "reranker": "cross-encoder/ms-marco-MiniLM-L6-v2",
    "chat": "HuggingFaceTB/SmolLM2-360M-Instruct",
}
NOTES = [
    "The lighthouse on Gull Rock was built in 1871 and is 34 metres tall.",
    "The harbour's ferry leaves for Gull Rock at nine every morning.",
    "The lighthouse on Cape Tern was built in 1904.",
    "The bakery on Mill Street is closed on Mondays.",
    "Puffins nest on Gull Rock from April to August.",
]
QUESTION, ANSWER = "When was the lighthouse on Gull Rock built?", "1871"


@contextmanager
def serve(*names: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    models = json.dumps({name: MODELS[name] for name in names})
    with Daemon(names[-1], ["--models", models, "--http", address]):
        yield f"http://{address}"


def retrieve(url: str) -> list[tuple[Document, float]]:
    # Without the last option, LangChain sends the ids of OpenAI's tokenizer in place of texts.
    embeddings = OpenAIEmbeddings(
        model="embedder", base_url=f"{url}/v1", api_key="none", check_embedding_ctx_length=False
    )
    store = InMemoryVectorStore.from_texts(NOTES, embeddings, ids=NOTES)
    return list(store.similarity_search_with_score(QUESTION, k=4))


def rerank(url: str, documents: list[Document]) -> list[Document]:
    client = cohere.ClientV2("none", base_url=url)
    reranker = CohereRerank(client=client, model="reranker", top_n=2)
    return list(reranker.compress_documents(documents, QUESTION))


def answer(url: str, documents: list[Document]) -> tuple[str, Any]:
    prompt = ChatPromptTemplate(
        [("system", "Answer from these notes:\n{notes}"), ("user", QUESTION)]
    )
    chat = ChatOpenAI(
        model="chat", base_url=f"{url}/v1", api_key="none", temperature=0, logprobs=True
    )
    reply = (prompt | chat).invoke({"notes": "\n".join(each.page_content for each in documents)})
    return str(reply.content), reply.response_metadata["logprobs"]


def main() -> None:
    with serve(*MODELS) as url:
        found = retrieve(url)
        documents = [document for document, _ in found]
        ranked = rerank(url, documents)
        reply = answer(url, ranked)
    print(QUESTION, reply[0], sep="\n")
    assert ranked[0].page_content == NOTES[0] and ANSWER in reply[0]
    with serve("embedder") as url:
        assert retrieve(url) == found
    with serve("reranker") as url:
        assert rerank(url, documents) == ranked
    with serve("chat") as url:
        assert answer(url, ranked) == reply
    print("Each model gave the bits that it gives alone.")


if __name__ == "__main__":
    main()
