"""Prints, as Markdown, the resources of every kernel, the instructions of the hot ones, and each
target as met or missed. The exit status is 1 if one is missed."""

import argparse
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import hot
from .kernels import ARCHITECTURES, ROOT, Kernel, compile_kernels, run
from .sass import Code, Instruction, disassemble

_INSTALL = {
    "nvcc": "install the CUDA toolkit",
    "nvdisasm": "it is in the CUDA toolkit, or pip install nvidia-cuda-nvdisasm and name its "
    "site-packages/nvidia/cu13/bin/nvdisasm with --nvdisasm",
}
_MAX_FBANK_INSTRUCTIONS = {False: 650, True: 950}  # By dither.
_MAX_WHISPER_INSTRUCTIONS = 900
_MAX_FLAC_INSTRUCTIONS = 40
_MIN_OCCUPANCY = 0.5
_MIN_FFMA = 0.6


@dataclass(frozen=True)
class Target:
    what: str
    bound: str
    figure: str
    met: bool


def _print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def _print_counts(
    title: str, traces: Mapping[str, Code], kind_of: Callable[[Instruction], str], share: int = 1
) -> None:
    """A column for each trace. Kinds that are under 1% of every trace share a row."""
    counts = [Counter(map(kind_of, trace)) for trace in traces.values()]
    kinds = [
        kind
        for kind, _ in sum(counts, Counter[str]()).most_common()
        if any(100 * count[kind] >= count.total() for count in counts)
    ]
    rows = {kind: [count[kind] for count in counts] for kind in kinds}
    rows["Others"] = [count.total() - sum(count[kind] for kind in kinds) for count in counts]
    rows["All"] = [count.total() for count in counts]
    cells = [[kind, *(f"{n / share:g}" for n in row)] for kind, row in rows.items() if any(row)]
    _print_table(title, ["", *traces], cells)


def _report_resources(kernels: Mapping[str, Sequence[Kernel]]) -> list[Target]:
    def row(name: str, builds: Sequence[Kernel]) -> list[object]:
        return [
            f"`{name}`",
            builds[0].threads,
            " / ".join(str(build.registers) for build in builds),
            max(build.shared_bytes for build in builds),
            max(build.local_bytes for build in builds),
            max(build.spilled_bytes for build in builds),
            " / ".join(f"{build.occupancy:.0%}" for build in builds),
        ]

    _print_table(
        "Resources, for " + " / ".join(f"sm_{number}" for number in ARCHITECTURES),
        ["Kernel", "Threads", "Registers", "Shared bytes", "Local bytes", "Spilled", "Occupancy"],
        [row(name, builds) for name, builds in kernels.items()],
    )
    local = max(build.local_bytes for builds in kernels.values() for build in builds)
    targets = [Target("Local memory of any kernel", "0 bytes", f"{local} bytes", local == 0)]
    for name in (hot.FBANK, hot.WHISPER, hot.RESAMPLE):
        occupancy = next(build.occupancy for build in kernels[name] if build.architecture == 75)
        targets.append(
            Target(
                f"Occupancy of `{name}` on sm_75",
                f"{_MIN_OCCUPANCY:.0%} or more",
                f"{occupancy:.0%}",
                occupancy >= _MIN_OCCUPANCY,
            )
        )
    return targets


def _report_fbank(codes: Mapping[str, Code]) -> list[Target]:
    columns: dict[str, Code] = {}
    targets = []
    for dither, most in _MAX_FBANK_INSTRUCTIONS.items():
        suffix = ", dither" if dither else ""
        traces = {name + suffix: hot.fbank_trace(code, dither) for name, code in codes.items()}
        columns |= traces
        counts = [len(trace) / hot.WARP_FRAMES for trace in traces.values()]
        figure = " / ".join(f"{count:g}" for count in counts)
        what = f"Warp instructions a frame of fbank{suffix}"
        targets.append(Target(what, f"{most} or fewer", figure, max(counts) <= most))
    title = "fbank: warp instructions a frame"
    _print_counts(f"{title}, by phase", columns, hot.phase_of, hot.WARP_FRAMES)
    _print_counts(f"{title}, by opcode", columns, lambda i: i.family, hot.WARP_FRAMES)
    return targets


def _report_whisper(builds: Mapping[str, Mapping[str, tuple[Kernel, Code]]]) -> list[Target]:
    title = "Whisper: warp instructions a frame"
    traces = {name: hot.whisper_trace(build[hot.WHISPER][1]) for name, build in builds.items()}
    _print_counts(f"{title} in FusedMel, by phase", traces, hot.phase_of, hot.WARP_FRAMES)
    counts = [hot.whisper_counts(build) for build in builds.values()]
    rows = [[f"`{name}`", *(f"{count[name]:.1f}" for count in counts)] for name in counts[0]]
    _print_table(f"{title}, by kernel", ["", *builds], rows)
    totals = [sum(count.values()) for count in counts]
    figure = " / ".join(f"{total:.0f}" for total in totals)
    most = _MAX_WHISPER_INSTRUCTIONS
    what = "Warp instructions a frame of Whisper"
    return [Target(what, f"{most} or fewer", figure, max(totals) <= most)]


def _report_resample(codes: Mapping[str, Code]) -> list[Target]:
    bodies = {name: hot.resample_loop(code) for name, code in codes.items()}
    _print_counts("Resampling: the inner loop", bodies, lambda i: i.family)
    shares = [sum(i.family == "FFMA" for i in body) / len(body) for body in bodies.values()]
    figure = " / ".join(f"{share:.0%}" for share in shares)
    what = "FFMA in the resampler's inner loop"
    return [Target(what, f"{_MIN_FFMA:.0%} or more", figure, min(shares) >= _MIN_FFMA)]


def _report_flac(codes: Mapping[str, Code]) -> list[Target]:
    traces = {name: hot.flac_trace(code) for name, code in codes.items()}
    _print_counts("FLAC: instructions a sample", traces, lambda i: i.family, hot.FLAC_GROUP)
    counts = [len(trace) / hot.FLAC_GROUP for trace in traces.values()]
    figure = " / ".join(f"{count:.1f}" for count in counts)
    most = _MAX_FLAC_INSTRUCTIONS
    return [
        Target("Instructions a sample of FLAC", f"{most} or fewer", figure, max(counts) <= most)
    ]


def _compile_all(nvcc: str, folder: Path) -> dict[str, list[Kernel]]:
    """The builds of each kernel, in the order of ARCHITECTURES."""
    sources = sorted((ROOT / "kernels").rglob("*.cu"))
    jobs = [(source, number) for source in sources for number in ARCHITECTURES]
    kernels: dict[str, list[Kernel]] = {}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for builds in pool.map(lambda job: compile_kernels(nvcc, job[0], job[1], folder), jobs):
            for build in builds:
                kernels.setdefault(build.name, []).append(build)
    return kernels


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for tool in _INSTALL:
        parser.add_argument(f"--{tool}", default=tool, metavar="PATH", help="default: from PATH")
    options = parser.parse_args()
    for tool, advice in _INSTALL.items():
        if shutil.which(getattr(options, tool)) is None:
            parser.error(f"{getattr(options, tool)} was not found; {advice}")

    version = run(options.nvcc, "--version").partition(", V")[2].split()[0]
    print(f"From the output of nvcc {version}. Nothing here was measured on a GPU.")
    with tempfile.TemporaryDirectory() as folder:
        kernels = _compile_all(options.nvcc, Path(folder))
        builds: dict[str, dict[str, tuple[Kernel, Code]]] = {}
        for name in hot.ALL:
            for kernel in kernels[name]:
                code = disassemble(options.nvdisasm, kernel)
                builds.setdefault(f"sm_{kernel.architecture}", {})[name] = (kernel, code)

    def codes(kernel: str) -> dict[str, Code]:
        return {architecture: build[kernel][1] for architecture, build in builds.items()}

    targets = _report_resources(kernels) + _report_fbank(codes(hot.FBANK))
    targets += _report_whisper(builds) + _report_resample(codes(hot.RESAMPLE))
    targets += _report_flac(codes(hot.FLAC))
    _print_table(
        "Targets",
        ["What", "Target", "Figure", "Result"],
        [[t.what, t.bound, t.figure, "met" if t.met else "MISSED"] for t in targets],
    )
    return 0 if all(target.met for target in targets) else 1
