"""The adapter against WeNet itself. WAVEFEED_WENET names a checkout, which is only read."""

import copy
import csv
import importlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from support import assert_features_match, signal_to_difference_db, snapshot
from wenet_inputs import WRITERS, flags, write_raw

from wavefeed.adapters.wenet import init_dataset_and_dataloader

pytestmark = pytest.mark.skipif(
    "WAVEFEED_WENET" not in os.environ, reason="WAVEFEED_WENET names no checkout of WeNet"
)

PAGE = Path(__file__).parents[3] / "docs/wenet.md"
NO_RANDOMNESS = {"shuffle": False, "list_shuffle": False, "spec_aug": False, "sort": False}
STATIC = {"batch_conf": {"batch_type": "static", "batch_size": 5}}
DYNAMIC = {"batch_conf": {"batch_type": "dynamic", "max_frames_in_batch": 3000}}
SORTED = {"sort": True, "sort_conf": {"sort_size": 500}}
KEEP_ALL = {"min_length": 0, "token_min_length": 0, "token_max_length": 9999}
FBANK = {"fbank_conf": {"num_mel_bins": 80}}
WHISPER = {"feats_type": "log_mel_spectrogram", "log_mel_spectrogram_conf": {"num_mel_bins": 128}}

# WeNet imports these even for the engines that do not use them.
DEEPSPEED_STAND_IN = {
    "__init__.py": "def add_config_arguments(parser):\n    return parser\n",
    "runtime/zero/stage3.py": "estimate_zero3_model_states_mem_needs_all_live = None\n",
    "runtime/zero/stage_1_and_2.py": "estimate_zero2_model_states_mem_needs_all_live = None\n",
    "utils/zero_to_fp32.py": "convert_zero_checkpoint_to_fp32_state_dict = None\n",
}


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    """A folder, on sys.path, with a copy of WeNet that has the line which the page says to add."""
    root = tmp_path_factory.mktemp("trainer")
    shutil.copytree(Path(os.environ["WAVEFEED_WENET"], "wenet"), root / "wenet")
    (line,) = re.findall(r"^\+(from .*\n)", PAGE.read_text(), re.MULTILINE)
    script = root / "wenet/bin/train.py"
    script.write_text(script.read_text().replace("\n\ndef get_args", f"{line}\n\ndef get_args"))
    if not importlib.util.find_spec("deepspeed"):
        for name, source in DEEPSPEED_STAND_IN.items():
            (root / "deepspeed" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "deepspeed" / name).write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root)
        yield root


@pytest.fixture
def rows(data):
    with open(data / "speech/TRANSCRIPTS.tsv", encoding="utf-8") as file:
        table = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [
        {"key": Path(row["path"]).stem, "wav": str(data / row["path"]), "txt": row["text"]}
        for row in table
        if re.match("speech/(librispeech|aishell)/", row["path"])
    ]


@pytest.fixture
def symbols(rows, tmp_path):
    characters = sorted({character for row in rows for character in row["txt"].replace(" ", "▁")})
    table = enumerate(["<blank>", "<unk>", "<sos/eos>", *characters])
    path = tmp_path / "units.txt"
    path.write_text("".join(f"{symbol} {i}\n" for i, symbol in table), encoding="utf-8")
    return path


@pytest.fixture
def tokenizer(trainer, symbols):
    return importlib.import_module("wenet.text.char_tokenizer").CharTokenizer(str(symbols))


def assert_same_batches(data_type, data_list, configs, tokenizer, split="train", slack=1):
    """Within `slack` times the accuracy bounds of fbank."""
    theirs = importlib.import_module("wenet.utils.init_dataset").init_dataset(
        configs.get("dataset", "asr"),
        data_type,
        str(data_list),
        tokenizer,
        copy.deepcopy(configs["dataset_conf"]),
        split=split,
    )
    _, _, train, valid = init_dataset_and_dataloader(flags(data_list), configs, tokenizer)
    pairs = []
    for actual, expected in zip(train if split == "train" else valid, theirs, strict=True):
        assert actual.keys() == expected.keys()
        for key, value in actual.items():
            if not torch.is_tensor(value):
                assert value == expected[key], key
                continue
            assert (value.shape, value.dtype) == (expected[key].shape, expected[key].dtype), key
            if not value.is_floating_point():
                assert torch.equal(value, expected[key]), key
                continue
            if key == "pcm":
                assert signal_to_difference_db(value, expected[key]) >= 90
                continue
            real = torch.arange(value.shape[1]) < expected["feats_lengths"][:, None]
            assert not value[~real].any()
            pairs.append(torch.stack([value[real], expected[key][real]]))
    features = torch.cat(pairs, dim=1)
    error = features.diff(dim=0).abs()
    print(f"error: mean {error.mean():.2g}, largest {error.max():.2g}")
    assert_features_match(*features, slack)


@pytest.mark.parametrize("audio_format", ["flac", "wav"])
def test_wenet_reads_what_pack_writes(rows, tokenizer, tmp_path, audio_format):
    odd_keys = ["sp0.9-u1", "id1/v7/003.wav", "说话人 一", "k" * 300]
    for row, key in zip(rows, odd_keys, strict=False):
        row |= {"key": key, "spk": "s1"}
    raw = write_raw(tmp_path / "data.list", rows)
    options = ["-o", tmp_path / "packed", "--format", audio_format, "--shard-size", "7"]
    subprocess.run(["wavefeed", "pack", raw, *options], check=True)

    def batches(data_type, data_list):
        init_dataset = importlib.import_module("wenet.utils.init_dataset").init_dataset
        conf = copy.deepcopy(NO_RANDOMNESS | STATIC | FBANK | {"filter_conf": KEEP_ALL})
        return list(init_dataset("asr", data_type, str(data_list), tokenizer, conf))

    packed = batches("shard", tmp_path / "packed/shards.list")
    assert sum(len(batch["keys"]) for batch in packed) == len(rows)
    for actual, expected in zip(packed, batches("raw", raw), strict=True):
        assert actual["keys"] == expected["keys"]
        for name in ("pcm", "feats", "target"):
            assert torch.equal(actual[name], expected[name]), name


@pytest.mark.parametrize("features", [FBANK, WHISPER], ids=["fbank", "whisper"])
@pytest.mark.parametrize(
    "batching",
    [STATIC, STATIC | SORTED, DYNAMIC, DYNAMIC | SORTED],
    ids=["static", "static-sorted", "dynamic", "dynamic-sorted"],
)
@pytest.mark.parametrize("data_type", WRITERS)
def test_batches_equal_wenets(rows, tokenizer, tmp_path, data_type, batching, features):
    data_list = WRITERS[data_type](tmp_path / "data.list", rows)
    configs = {"dataset_conf": NO_RANDOMNESS | batching | features}
    assert_same_batches(data_type, data_list, configs, tokenizer)


@pytest.mark.parametrize(
    ("dataset_conf", "slack"),
    [
        ({"feats_type": "mfcc", "mfcc_conf": {"num_mel_bins": 40, "high_freq": -400}}, 10),
        ({"fbank_conf": {"window_type": "hamming", "frame_shift": 20}} | DYNAMIC, 1),
        ({"filter_conf": {"min_length": 300, "max_length": 900, "token_min_length": 11}}, 1),
        ({"filter_conf": {"min_output_input_ratio": 0.03, "max_output_input_ratio": 0.12}}, 1),
    ],
)
def test_other_features_and_filters(rows, tokenizer, tmp_path, dataset_conf, slack):
    configs = {"dataset_conf": NO_RANDOMNESS | STATIC | dataset_conf}
    data_list = write_raw(tmp_path / "data.list", rows)
    assert_same_batches("raw", data_list, configs, tokenizer, slack=slack)


def test_whisper_padded_to_a_fixed_length(rows, tokenizer, tmp_path):
    padded = WHISPER | {
        "log_mel_spectrogram_conf": {"pad_or_trim": True, "max_duration": 6},
        "filter_conf": {"max_length": 600},
    }
    configs = {"dataset_conf": NO_RANDOMNESS | STATIC | padded}
    assert_same_batches("raw", write_raw(tmp_path / "data.list", rows), configs, tokenizer)


def test_segments_speakers_and_a_second_channel(data, tokenizer, tmp_path):
    stereo = str(data / "speech/misc/stereo_spk1_and_2_snt5.wav")
    rows = [
        {"key": name, "wav": stereo, "txt": "SO", "speaker": name, "start": 0.123, "end": end}
        for name, end in [("known", 0.9), ("unknown", 1.5)]
    ]
    (tmp_path / "speakers.txt").write_text("known 7\n")
    extra = {
        "singal_channel_conf": {"channel": 1},
        "speaker_conf": {"speaker_table_path": str(tmp_path / "speakers.txt")},
        "language_conf": {"limited_langs": ["de", "fr"]},
    }
    configs = {"dataset_conf": NO_RANDOMNESS | STATIC | extra}
    assert_same_batches("raw", write_raw(tmp_path / "data.list", rows), configs, tokenizer)


def test_self_supervised_batches(rows, tokenizer, tmp_path):
    untranscribed = [{"key": row["key"], "wav": row["wav"]} for row in rows[:8]]
    configs = {"dataset": "ssl", "dataset_conf": NO_RANDOMNESS | STATIC | FBANK}
    assert_same_batches("raw", write_raw(tmp_path / "data.list", untranscribed), configs, tokenizer)


def test_validation_turns_off_what_wenets_does(rows, tokenizer, tmp_path):
    stages = dict.fromkeys(["speed_perturb", "spec_aug", "spec_sub", "spec_trim", "shuffle"], True)
    configs = {"dataset_conf": stages | {"cycle": 2} | DYNAMIC | SORTED | FBANK}
    assert_same_batches("raw", write_raw(tmp_path / "data.list", rows), configs, tokenizer, "cv")


def test_every_recipe_gives_batches(rows, tokenizer, tmp_path):
    recipes = sorted(Path(os.environ["WAVEFEED_WENET"]).glob("examples/*/*/conf/*.yaml"))
    assert recipes
    data_list = write_raw(tmp_path / "data.list", rows[3:5] + rows[-2:])
    for recipe in recipes:
        configs = yaml.safe_load(recipe.read_bytes())
        conf = configs["dataset_conf"]
        bins = conf[conf.get("feats_type", "fbank") + "_conf"]["num_mel_bins"]
        for loader in init_dataset_and_dataloader(flags(data_list), configs, tokenizer)[2:]:
            feats = next(iter(loader))["feats"]
            assert feats.shape[2] == bins and feats.isfinite().all(), recipe


def tiny_conformer(symbols):
    """The data settings are those of the U2++ recipes."""
    small = {"attention_heads": 2, "linear_units": 64, "num_blocks": 1}
    return {
        "model": "asr_model",
        "model_conf": {"ctc_weight": 0.3},
        "encoder": "conformer",
        "encoder_conf": small | {"output_size": 32, "input_layer": "conv2d"},
        "decoder": "transformer",
        "decoder_conf": small,
        "tokenizer": "char",
        "tokenizer_conf": {"symbol_table_path": str(symbols), "non_lang_syms_path": None},
        "dataset_conf": {
            "fbank_conf": {"num_mel_bins": 80, "dither": 1.0},
            "filter_conf": {"max_length": 600},
            "speed_perturb": True,
            "spec_sub": True,
            "sort_conf": {"sort_size": 500},
            "batch_conf": {"batch_type": "dynamic", "max_frames_in_batch": 1500},
        },
        "max_epoch": 4,
        "accum_grad": 1,
        "grad_clip": 5,
        "log_interval": 1,
        "optim": "adam",
        "optim_conf": {"lr": 0.01},
        "scheduler": "warmuplr",
        "scheduler_conf": {"warmup_steps": 5},
    }


def train(trainer, folder, configs, data_type, data_list, *more, ranks=1):
    """Runs bin/train.py under torchrun, and returns its log."""
    (folder / "config.yaml").write_text(json.dumps(configs))
    (folder / "model").mkdir(exist_ok=True)
    if "WAVEFEED_REPLAY" not in os.environ:
        # WeNet leaves it dangling, and then cannot replace it.
        (folder / "model/final.pt").unlink(missing_ok=True)
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    command += ["--local_addr=127.0.0.1", f"--nproc_per_node={ranks}"]
    command += [trainer / "wenet/bin/train.py", "--config=config.yaml", "--model_dir=model"]
    command += ["--device=cpu", "--ddp.dist_backend=gloo", f"--data_type={data_type}"]
    command += [f"--train_data={data_list}", f"--cv_data={data_list}", *more]
    paths = os.pathsep.join(os.path.abspath(path) for path in sys.path)
    run = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | {"PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert run.returncode == 0, run.stdout[-5000:]
    assert "waiting for data" in run.stdout
    return run.stdout


def validation_losses(log):
    losses = [float(loss) for loss in re.findall(r"cv_loss (\S+) rank 0", log)]
    print("validation losses:", losses)
    return losses


def test_a_conformer_learns_on_two_ranks_and_resumes(trainer, rows, symbols, tmp_path):
    (tmp_path / "cut.wav").write_bytes(b"RIFF")
    rows.append({"key": "cut", "wav": str(tmp_path / "cut.wav"), "txt": "CUT"})
    data_list = write_raw(tmp_path / "data.list", rows)
    run = (trainer, tmp_path, tiny_conformer(symbols), "raw", data_list)
    losses = validation_losses(train(*run, ranks=2))
    assert len(losses) == 4 and losses[-1] < 0.9 * losses[0]

    log = train(*run, "--checkpoint=model/epoch_2.pt", ranks=2)
    (resumed,) = validation_losses(log)
    assert resumed < 0.9 * losses[0]


def test_a_replay_leaves_a_real_run_alone(trainer, rows, symbols, tmp_path, monkeypatch):
    data_list = write_raw(tmp_path / "data.list", rows)
    run = (trainer, tmp_path, tiny_conformer(symbols) | {"max_epoch": 2}, "raw", data_list)
    train(*run)
    real = snapshot(tmp_path / "model"), snapshot(tmp_path / "tensorboard")
    assert all(real)

    monkeypatch.setenv("WAVEFEED_REPLAY", "1")
    assert len(validation_losses(train(*run, ranks=2))) == 2
    assert len(validation_losses(train(*run, "--checkpoint=model/epoch_0.pt"))) == 1
    assert (snapshot(tmp_path / "model"), snapshot(tmp_path / "tensorboard")) == real
    assert (tmp_path / "model-replay/epoch_1.pt").exists()


def test_whisper_learns_from_shards_by_steps_and_resumes(trainer, rows, symbols, tmp_path):
    configs = tiny_conformer(symbols) | {"model": "whisper", "save_interval": 4, "max_epoch": 2}
    special = ["eot", "sot", "translate", "transcribe", "sot_prev", "no_speech", "no_timestamps"]
    ids = [50257, 50258, 50358, 50359, 50361, 50362, 50363]
    configs["tokenizer"] = "whisper"
    configs["tokenizer_conf"] = {
        "is_multilingual": True,
        "num_languages": 99,
        "special_tokens": dict(zip(special, ids, strict=True)),
    }
    configs["ctc_conf"] = {"ctc_blank_id": 50362}
    configs["model_conf"] = {"ctc_weight": 0.0}
    configs["input_dim"] = 128
    configs["dataset_conf"] |= WHISPER
    data_list = WRITERS["shard"](tmp_path / "data.list", rows)
    run = (trainer, tmp_path, configs, "shard", data_list)
    losses = validation_losses(train(*run))
    assert losses[-1] < 0.9 * losses[0]
    assert validation_losses(train(*run, "--checkpoint=model/step_7.pt"))[-1] < losses[1]
