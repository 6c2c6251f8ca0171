"""Counts the instructions of the kernels that take most of a batch's time."""

import re
from collections.abc import Iterable, Mapping

from .kernels import ROOT, WARP_LANES, Kernel
from .sass import Code, Instruction, longest_path, loops, one_turn

# For 80 bins and 25 ms frames at 16 kHz.
FBANK = "FusedMel<Fft512, true>"
WHISPER = "FusedMel<Fft400, true>"
FLOORS = "FindFloors"
ASSEMBLE = "Assemble<4>"
RESAMPLE = "Resample"
FLAC = "DecodeFlac"
ALL = (FBANK, WHISPER, FLOORS, ASSEMBLE, RESAMPLE, FLAC)
FLAC_GROUP = 8
WARP_FRAMES = 2

_BINS = 80
_PHASES = ("LoadFrame", "Shape", "Transform", "StorePowers", "WriteRow")
_DC = "RemoveDc"
_DITHER = "AddDither"
# The calls that neither preset makes for a frame inside its signal.
_NOT_RUN = (
    *("WritePadding(", "LoadAtEdge(", "MeasureEnergy(", "TakeMagnitudes(", "WriteEnergy("),
    *("IsMasked(", ".Mask(", "Resize(", "Preemphasize(", "MeanValue("),
)


def _comes_from(instruction: Instruction, calls: Iterable[str]) -> bool:
    """Whether it is inside one of the calls, rather than in an `if` on the same line."""
    return any(call in line for call in calls for line in instruction.source[1:])


def phase_of(instruction: Instruction) -> str:
    """The call in the kernel's operator() that it belongs to."""
    call = re.search("|".join((_DITHER, _DC, *_PHASES)), "".join(instruction.source[-2:]))
    return call[0] if call else "Set-up"


def _path(code: Code, not_run: Iterable[str]) -> list[int]:
    path = longest_path(code, lambda instruction: _comes_from(instruction, not_run))
    if not path:
        raise SystemExit(f"a kernel has no path that {__file__} can count")
    return path


def _mel_trace(code: Code, also_run: Iterable[str], not_run: Iterable[str]) -> Code:
    """What a warp issues for its two frames, at most: a predicated instruction always counts."""
    path = _path(code, (*_NOT_RUN, *not_run))
    trace = [code[i] for i in path]
    # Code of another shape would be counted wrongly, so it is not counted at all.
    if missing := {*_PHASES, *also_run} - set(map(phase_of, trace)):
        raise SystemExit(f"the path through FusedMel lacks {sorted(missing)}; update {__file__}")
    if any(loop[-1] in path for loop in loops(code)):
        raise SystemExit(f"the path through FusedMel has a loop, which {__file__} cannot count")
    return trace


def fbank_trace(code: Code, dither: bool) -> Code:
    if dither:
        return _mel_trace(code, [_DC, _DITHER], ["WritePeak("])
    return _mel_trace(code, [_DC], ["WritePeak(", _DITHER])


def whisper_trace(code: Code) -> Code:
    return _mel_trace(code, [], [_DC, _DITHER])


def _assemble_count(kernel: Kernel, code: Code) -> float:
    """For a large batch. Every warp is charged the longest path, with its turns of the row loop."""
    source = (ROOT / "kernels/assemble/assemble.cu").read_text()
    turns = int(re.findall(r"kMaxTurns = (\d+)", source)[0])
    tile_rows = turns * (kernel.threads // (_BINS // 4))
    path = _path(code, _NOT_RUN)
    stores = [i for i in path if code[i].family == "STG"]
    storing = [loop for loop in loops(code) if stores and stores[0] in loop]
    if len(storing) < 2:
        raise SystemExit(f"{ASSEMBLE} lacks its loops over columns and rows; update {__file__}")
    turn = sum(i in min(storing, key=len) for i in path)
    return (len(path) + (turns - 1) * turn) * kernel.threads / WARP_LANES / tile_rows


def whisper_counts(kernels: Mapping[str, tuple[Kernel, Code]]) -> dict[str, float]:
    """Warp instructions a frame, in each of the three kernels."""
    return {
        WHISPER: len(whisper_trace(kernels[WHISPER][1])) / WARP_FRAMES,
        # A turn of its loop reads 32 frames' peaks, and is charged the whole kernel.
        FLOORS: len(_path(kernels[FLOORS][1], ())) / WARP_LANES,
        ASSEMBLE: _assemble_count(*kernels[ASSEMBLE]),
    }


def resample_loop(code: Code) -> Code:
    """The body of the loop of Accumulate, which every grouped filter runs."""
    bodies = [code[loop.start : loop.stop] for loop in loops(code)]
    found = [body for body in bodies if _comes_from(body[-1], ["Accumulate("])]
    if len(found) != 1:
        raise SystemExit(f"{RESAMPLE} has {len(found)} loops in Accumulate; {__file__} expects one")
    return found[0]


def flac_trace(code: Code) -> Code:
    """What a thread issues for a group in the middle of a partition of a mono frame."""
    usual = [loop for loop in loops(code) if _comes_from(code[loop[-1]], ["<kUsualFlacOrder>("])]
    body = one_turn(code, max(usual, key=len))
    trace = [body[i] for i in _path(body, ("DecodeSingly(", "BeginPartition(", "WriteSingly("))]
    phases = ("ReadGroup(", "Load(", "Restore(", "Write(")
    if missing := [x for x in phases if not any(_comes_from(i, [x]) for i in trace)]:
        raise SystemExit(f"the path through {FLAC} lacks {missing}; update {__file__}")
    return trace
