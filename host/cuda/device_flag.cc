#include "host/cuda/device_flag.h"

#include <cstring>

namespace wavefeed::cuda {

DeviceFlag::DeviceFlag(cudaStream_t stream) {
  on_device_.Resize(sizeof(int));
  std::memset(on_host_.get(), 0, sizeof(int));
  WAVEFEED_CUDA(cudaMemsetAsync, data(), 0, sizeof(int), stream);
  WAVEFEED_CUDA(cudaStreamSynchronize, stream);
}

int DeviceFlag::Poll(cudaStream_t stream) {
  if (!copied_.Reached()) return 0;
  const int value = *reinterpret_cast<const int*>(on_host_.get());
  WAVEFEED_CUDA(cudaMemcpyAsync, on_host_.get(), data(), sizeof(int), cudaMemcpyDeviceToHost,
                stream);
  copied_.Record(stream);
  return value;
}

int DeviceFlag::ReadQuietly(cudaStream_t stream) const noexcept {
  cudaMemcpyAsync(on_host_.get(), data(), sizeof(int), cudaMemcpyDeviceToHost, stream);
  if (cudaStreamSynchronize(stream) != cudaSuccess) return 0;
  return *reinterpret_cast<const int*>(on_host_.get());
}

}  // namespace wavefeed::cuda
