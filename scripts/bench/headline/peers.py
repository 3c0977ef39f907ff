"""The peers of the headline table, each with the settings that are tried for its best."""

from scripts.bench import cpu, llama_bench, work
from scripts.bench.engine import LLAMA, LLAMA_BENCH, OPENVINO, Spec
from scripts.bench.headline.run import Run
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


def openvino_specs(weights: str, long: bool, avx2: bool) -> list[Spec]:
    """It always repacks and fuses attention, which it has in a paged and in a plain form."""
    if long:
        attention = [f"ATTENTION_BACKEND:PA KV_CACHE_PRECISION:{kind}" for kind in ("u8", "f16")]
    else:
        attention = ["ATTENTION_BACKEND:PA", "ATTENTION_BACKEND:SDPA"]
    # It takes bf16 where the CPU has it, which suits prompts but can slow decoding down.
    precisions = ["f32", *(["bf16"] if cpu.has("avx512_bf16") and not avx2 else [])]
    kind = work.openvino_type(weights)
    return [
        Spec(OPENVINO, kind, f"{HUGE_PAGES} {setting} INFERENCE_PRECISION_HINT:{precision}")
        for setting in attention
        for precision in precisions
    ]


def for_one_client(run: Run, weights: str, long: bool) -> Candidates:
    programs = {LLAMA: "", **run.llama_benches}
    peers = {name: llama_bench_specs(path, weights, long) for name, path in programs.items()}
    if run.conditions.model == work.REAL_GGUF:
        peers[OPENVINO] = openvino_specs(weights, long, run.conditions.avx2)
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
