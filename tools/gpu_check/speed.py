"""The steps that time whole batches: wavefeed's alone, and beside its peers'."""

import json
from collections.abc import Sequence
from pathlib import Path

from .machine import Obstacle
from .results import Result
from .step import Step

_HOPPER = "9.0"
_REPETITIONS = 5
# For each benchmark of bench/gpu_bench.cc: what it is, and its target on a Hopper card.
_BENCHMARKS = {
    "Fbank": ("`fbank80`, from device memory", 5_000_000),
    "Wespeaker": ("`wespeaker` from packed pinned batches, upload included", 500_000),
    "Whisper": ("`whisper`, from device memory", None),
    "Seaco": ("`seaco`, from host memory", None),
    "LoaderWespeaker": ("The whole loader: `wespeaker` from WAV shards", None),
    "LoaderSeaco": ("The whole loader: `seaco` from WAV shards", None),
    "Flac": ("The FLAC kernel alone, on 256 s", None),
    "LoaderFlacOnHost": ("The whole loader: `wespeaker` from FLAC shards", None),
    "LoaderFlacOnGpu": ("The same with `flac_on_gpu`", None),
    "LoaderFiles": ("The whole loader: `wespeaker` from the speech's own files", None),
    "Link": ("The link alone, from pinned memory", None),
}


class Speed(Step):
    def checks(self) -> list[str]:
        return list(_BENCHMARKS)

    def run(self, job: Sequence[str], scratch: Path) -> list[Result]:
        [name] = job
        if name == "LoaderFiles" and not self.machine.speech:
            return [Result(name, "skipped", "there is no speech")]
        rehearsal, file = self.options.rehearse, scratch / "results.json"
        done = self.execute(
            [
                *self.machine.program("gpu_bench_emulated" if rehearsal else "gpu_bench"),
                f"--benchmark_filter=^{name}/{'small' if rehearsal else 'full'}",
                f"--benchmark_repetitions={2 if rehearsal else _REPETITIONS}",
                f"--benchmark_out={file}",
                *self.speech_flag(),
            ]
        )
        if done.trouble:
            return [Result(name, "failed", done.trouble, text=done.tail)]
        report = json.loads(file.read_text())
        context = report["context"]
        [median] = (x for x in report["benchmarks"] if x.get("aggregate_name") == "median")
        speed, upload = median.get("audio_s"), median.get("upload_bytes")

        work, target = _BENCHMARKS[name]
        verdict = f"{target:,}" if target else ""
        audio = "speech" if self.machine.speech else "white noise"
        note = f"medians of {_REPETITIONS} runs with {audio} on {context['device']}"
        if target and context["compute_capability"] == _HOPPER:
            verdict += ": met" if speed >= target else ": MISSED"
            note = (
                note if speed >= target else f"**{name} missed its target** on {context['device']}"
            )
        row = {
            "Work": work,
            "Audio-seconds a second": f"{speed:,.0f}" if speed else "",
            "Target on Hopper": verdict,
            "Upload, GB/s": f"{upload / 1e9:.1f}" if upload else "",
        }
        return [Result(name, "passed", "under the emulator" if rehearsal else note, rows=[row])]


class Peers(Step):
    timeout_seconds = 240

    def checks(self) -> list[str]:
        if not self.machine.speech:
            raise Obstacle("there is no speech: WAVEFEED_TEST_DATA must name a folder with speech/")
        self.require_torch()
        return ["gpu.py"]

    def run(self, job: Sequence[str], scratch: Path) -> list[Result]:
        file = scratch / "tables.md"
        command = [*self.machine.python(), "bench/peers/gpu.py", *self.speech_flag()]
        done = self.execute([*command, "--device", self.torch_device], stdout=file)
        tables = file.read_text().strip()
        if done.trouble:
            text = done.tail if self.options.rehearse else f"{tables}\n\n{done.tail}".strip()
            return [Result(job[0], "failed", done.trouble, text=text)]
        return [Result(job[0], "passed", "the outputs agree", text=tables)]
