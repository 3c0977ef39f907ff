"""The peers of the headline table, each with the settings that are tried for its best."""

from scripts.bench import llama_bench, work
from scripts.bench.engine import LLAMA, LLAMA_BENCH, OPENVINO, Spec
from scripts.bench.settings import HUGE_PAGES

Candidates = dict[str, list[Spec]]


def llama_bench_specs(program: str, weights: str, long: bool) -> list[Spec]:
    # An 8-bit cache of values needs flash attention.
    attention = ["-fa 1", "-fa 0", *(["-fa 1 -ctk q8_0 -ctv q8_0"] if long else [])]
    return [
        Spec(LLAMA_BENCH, weights, f"{HUGE_PAGES} {setting} {repack}", program)
        for setting in attention
        for repack in llama_bench.repacking(program)
    ]


def openvino_specs(weights: str, long: bool) -> list[Spec]:
    """It always repacks and fuses attention, which it has in a paged and in a plain form."""
    caches = [f"KV_CACHE_PRECISION:{kind}" for kind in ("u8", "f16")] if long else [""]
    return [
        Spec(
            OPENVINO, work.openvino_type(weights), f"{HUGE_PAGES} ATTENTION_BACKEND:{form} {cache}"
        )
        for form in ("PA", "SDPA")
        for cache in caches
    ]


def for_one_client(model: str, weights: str, others: dict[str, str], long: bool) -> Candidates:
    """`others` has the path of each further llama-bench under its peer's name."""
    programs = {LLAMA: "", **others}
    peers = {name: llama_bench_specs(path, weights, long) for name, path in programs.items()}
    if model == work.REAL_GGUF:
        peers[OPENVINO] = openvino_specs(weights, long)
    return peers


def for_clients(weights: str, count: int) -> Candidates:
    slots = f"--parallel {count} --ctx-size {512 * count} --no-kv-unified --backend-sampling"
    return {
        LLAMA: [
            Spec(LLAMA, weights, f"{HUGE_PAGES} --load-mode none {slots} -fa {attention} {repack}")
            for attention in ("on", "off")
            for repack in ("--repack", "--no-repack")
        ]
    }


def tried_part(spec: Spec) -> str:
    """The settings that differ between a peer's candidates, which all start at attention's."""
    flags = spec.flags()
    return " ".join(flags[flags.index("-fa") :] if "-fa" in flags else flags)
