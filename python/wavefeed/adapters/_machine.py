"""The section `wavefeed` that any trainer's data config may have: how to use this machine."""

from collections.abc import Mapping
from typing import Any

from wavefeed import DeviceError
from wavefeed.adapters._settings import Settings
from wavefeed.torch import Pipeline

_LOADER_OPTIONS = (
    "threads",
    "read_ahead",
    "cache_folder",
    "shard_window",
    "max_seconds",
    "max_host_bytes",
    "max_device_bytes",
    "max_bad_share",
    "stall_seconds",
    "flac_on_gpu",
)


class Machine:
    def __init__(self, data_config: Settings) -> None:
        self._section = data_config.section("wavefeed")
        self._device = self._section.take("device", None)
        values = {key: self._section.take(key, None) for key in _LOADER_OPTIONS}
        self.loader_options = {key: value for key, value in values.items() if value is not None}

    def pipeline(self, preset: str, config: Mapping[str, Any], device: str, seed: int) -> Pipeline:
        """On the trainer's `device`, unless the section names another."""
        try:
            return Pipeline(preset, config, device=self._device or device, seed=seed)
        except DeviceError as error:
            key = self._section.path("device")
            raise DeviceError(f"{error}. To make batches on the CPU, set {key} to cpu") from None
