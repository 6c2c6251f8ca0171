#pragma once

#include "host/cuda/runtime.h"

namespace wavefeed::cuda {

/// An int in device memory that kernels set, and that the host reads without ever waiting for it.
class DeviceFlag {
 public:
  /// Clears it on `stream`, and waits for that.
  explicit DeviceFlag(cudaStream_t stream);

  int* data() const { return reinterpret_cast<int*>(on_device_.data()); }
  std::size_t bytes() const { return on_device_.size(); }

  /// Its value in the last copy that was queued. If that one is still on its way it returns 0;
  /// otherwise it queues another on `stream`.
  int Poll(cudaStream_t stream);

  /// For when all work is over: it waits for a copy on `stream`. Failures are ignored, as in a
  /// destructor.
  int ReadQuietly(cudaStream_t stream) const noexcept;

 private:
  DeviceBuffer on_device_;
  PinnedMemory on_host_ = AllocatePinned(sizeof(int));
  Event copied_;
};

}  // namespace wavefeed::cuda
