// From a FLAC frame's subframes to the wanted samples. The first subframe of a stereo frame waits
// in the output until the second arrives, so the kernel needs no other memory. An int16 loses the
// top bit of a side there, which no result of 16 bits depends on.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>

#include "kernels/flac/flac.h"
#include "kernels/flac/subframe.h"

namespace wavefeed::cuda {

using FlacGroup = std::int32_t[kFlacGroup];

class FrameWriter {
 public:
  /// For subframe 0 or 1 of the job, which it borrows.
  __device__ FrameWriter(const FlacJob& job, int subframe, int wasted_bits)
      : job_(job),
        second_(subframe == 1),
        shift_(wasted_bits + (job.stereo() ? 0 : 16 - job.bits)) {
    const auto block =
        reinterpret_cast<std::uintptr_t>(job.samples) - job.first * job.sample_size();
    const bool wide = !second_ && !job.mean() && block % kFlacBlockAlignment == 0;
    wide_starts_ = wide ? max(job.count - kFlacGroup + 1, 0) : 0;
  }

  /// `group` is the block's samples from `start` on. Those that are not wanted are left out.
  __device__ void Write(int start, const FlacGroup& group) const {
    const int at = start - job_.first;
    if (static_cast<unsigned>(at) < wide_starts_) {
      const auto shifted = [&](int i) {
        return __byte_perm(group[i] << shift_, group[i + 1] << shift_, 0x5410);
      };
      *reinterpret_cast<uint4*>(shorts() + at) =
          make_uint4(shifted(0), shifted(2), shifted(4), shifted(6));
    } else if (at > -kFlacGroup && at < job_.count) {
      WriteSingly(at, group);
    }
  }

 private:
  struct Pair {
    std::int32_t left;
    std::int32_t right;
  };

  __device__ std::int16_t* shorts() const { return static_cast<std::int16_t*>(job_.samples); }
  __device__ float* floats() const { return static_cast<float*>(job_.samples); }

  __device__ void WriteSingly(int at, const FlacGroup& group) const {
#pragma unroll
    for (int i = 0; i < kFlacGroup; ++i) {
      if (at + i < 0 || at + i >= job_.count) continue;
      const std::int32_t sample = group[i] << shift_;
      job_.mean() ? WriteMean(sample, floats()[at + i]) : WriteChannel(sample, shorts()[at + i]);
    }
  }

  __device__ void WriteChannel(std::int32_t sample, std::int16_t& out) const {
    if (second_) {
      const Pair pair = Unmix(out, sample);
      sample = (job_.channel == 0 ? pair.left : pair.right) << (16 - job_.bits);
    }
    out = static_cast<std::int16_t>(sample);
  }

  __device__ void WriteMean(std::int32_t sample, float& out) const {
    if (second_) {
      const Pair pair = Unmix(static_cast<std::int32_t>(out), sample);
      out = static_cast<float>((pair.left + pair.right) << (16 - job_.bits)) * 0x1p-16F;
    } else {
      out = static_cast<float>(sample);
    }
  }

  __device__ Pair Unmix(std::int32_t a, std::int32_t b) const {
    if (job_.channels == FlacChannels::kLeftSide) return {a, a - b};
    if (job_.channels == FlacChannels::kSideRight) return {a + b, b};
    if (job_.channels == FlacChannels::kMidSide) return {a - (b >> 1) + b, a - (b >> 1)};
    return {a, b};
  }

  const FlacJob& job_;
  bool second_;
  int shift_;
  unsigned wide_starts_;  // A group that starts below this many samples in is one store.
};

}  // namespace wavefeed::cuda
