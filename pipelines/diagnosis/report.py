"""Measurements and verdicts as text."""

from __future__ import annotations

import textwrap

from .verdict import Chain, GpuLoad, Verdict, judge


def _table(chains: list[Chain]) -> list[str]:
    stages = {stage.name: stage for chain in chains for stage in chain.stages}
    if not stages:
        return []
    width = max(len("element"), *map(len, stages))
    titles = ("fps", "no input", "blocked", "kernels", "staging", "transfers")
    lines = ["element".ljust(width) + "".join(f"{title:>11}" for title in titles)]
    for s in stages.values():
        shares = (s.input_wait, s.downstream_wait, s.kernels, s.staging, s.transfers)
        lines.append(f"{s.name:{width}}{s.fps:11.1f}" + "".join(f"{x:11.0%}" for x in shares))
    return [*lines, ""]


def describe(chains: list[Chain], load: GpuLoad | None) -> str:
    chains = [chain for chain in chains if chain.stages] or chains
    lines = _table(chains)
    if load:
        lines.append(f"Whole GPU: decoder engines {load.decoder:.0%}, SMs {load.sm:.0%}.")
    else:
        lines.append("NVML gave no figures, so the load of decoders and SMs is unknown.")

    by_limit: dict[str, list[tuple[Chain, Verdict]]] = {}
    for chain in chains:
        verdict = judge(chain, load)
        by_limit.setdefault(verdict.limit, []).append((chain, verdict))
    for group in sorted(by_limit.values(), key=len):
        chain, verdict = group[0]
        lines.append("")
        if len(chains) > 1:
            lines.append(
                f"In {len(group)} of {len(chains)} chains, as in that from {chain.source}:"
            )
        lines += textwrap.wrap(f"Limit: {verdict.limit}. {verdict.reason}", 100)
        lines += textwrap.wrap(f"What to change: {verdict.advice}", 100, break_on_hyphens=False)
    return "\n".join(lines)
