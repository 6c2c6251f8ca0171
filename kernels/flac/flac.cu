// A thread decodes a frame, because both Rice codes and prediction are serial within one. It works
// on eight samples at a time, in registers.
#include "kernels/flac/flac.h"

#include <cstdint>
#include <cstring>

#include "kernels/common/launch.cuh"
#include "kernels/common/thread.cuh"
#include "kernels/flac/frame_writer.cuh"
#include "kernels/flac/subframe.h"

namespace wavefeed::cuda {
namespace {

/// The words from a reader's position on. They hold at least 161 bits, which is enough for a group
/// of full-scale noise.
class BitWindow {
 public:
  /// This only starts the loads, so work that comes before ReadGroup hides their latency.
  __device__ void Load(const BitReader& in) {
    const auto* words = reinterpret_cast<const std::uint32_t*>(in.bytes);
    for (int j = 0; j < kWords; ++j) words_[j] = __ldg(words + (min(in.position, in.end) >> 5) + j);
  }

  /// Reads the next group, and uses up the window. If the group has a long code or an escape, or
  /// is not within one partition, it returns false and leaves `residuals` as they were.
  __device__ bool ReadGroup(FlacResiduals& residuals, FlacGroup& group) {
    for (std::uint32_t& word : words_) word = __byte_perm(word, 0, 0x0123);
    Drop(residuals.in.position);
    int used = 0, length_bits = 0;
    // A code is some zeros, a one and k low bits. It stands for (zeros << k) + the low bits.
    const int k = residuals.parameter;
    const std::uint32_t excess = (k + 2) << k;
#pragma unroll
    for (std::int32_t& residual : group) {
      const int length = LeadingZeros(words_[0]) + 1 + k;
      const std::uint32_t code = __funnelshift_l(words_[0], 0, length);
      residual = Unfold(code + (length << k) - excess);
      Drop(length);
      used += length;
      length_bits |= length;
    }
    const bool fits = used <= 32 * (kWords - 1) && length_bits < 32;
    if (!fits || residuals.left < kFlacGroup || residuals.escaped()) return false;
    residuals.in.position += used;
    residuals.left -= kFlacGroup;
    return true;
  }

 private:
  static constexpr int kWords = 6;
  static_assert(kWords * sizeof(std::uint32_t) <= kFlacPadding);

  /// Moves the bits up by `count` modulo 32. The last word only feeds the first move.
  __device__ void Drop(int count) {
    for (int j = 0; j + 1 < kWords; ++j) {
      words_[j] = __funnelshift_l(words_[j + 1], words_[j], count);
    }
  }

  std::uint32_t words_[kWords];
};

/// A subframe's predictor, with zeros for the coefficients between its own order and kOrder. They
/// are scaled to put the sample at the top of the sum, so that one shift also wraps it.
template <int kOrder>
class Predictor {
 public:
  __device__ explicit Predictor(FlacSubframe& subframe) : spare_bits_(32 - subframe.width) {
    // They are moved into place, since registers cannot be indexed.
    std::int32_t coefficient = -1;
#pragma unroll 1
    for (int lag = 0; lag < kOrder; ++lag) {
      coefficient = lag < subframe.order ? subframe.NextCoefficient(lag, coefficient) : 0;
      for (int j = 0; j + 1 < kOrder; ++j) coefficients_[j] = coefficients_[j + 1];
      coefficients_[kOrder - 1] = coefficient << (spare_bits_ - subframe.shift);
    }
  }

  __device__ std::int32_t Restore(std::int32_t residual) const {
    // The latest sample comes last, so that the rest of the sum need not wait for it.
    std::uint32_t sum = residual << spare_bits_;
    for (int j = kOrder - 1; j >= 0; --j) sum += coefficients_[j] * samples_[j];
    return static_cast<std::int32_t>(sum) >> spare_bits_;
  }

  __device__ void Push(std::int32_t sample) {
    for (int j = kOrder - 1; j > 0; --j) samples_[j] = samples_[j - 1];
    samples_[0] = sample;
  }

  __device__ void GetLatest(FlacGroup& group) const {
    for (int i = 0; i < kFlacGroup; ++i) group[i] = samples_[kFlacGroup - 1 - i];
  }

 private:
  int spare_bits_;
  std::uint32_t coefficients_[kOrder] = {};
  std::int32_t samples_[kOrder] = {};  // The latest first.
};

/// The group from `start` on, whatever it holds. Past the end of the block it has zeros.
template <int kOrder>
__device__ void DecodeSingly(FlacSubframe& subframe, int start, Predictor<kOrder>& predictor) {
#pragma unroll 1
  for (int i = start; i < start + kFlacGroup; ++i) {
    predictor.Push(i < subframe.num_verbatim ? subframe.NextVerbatim()
                   : i < subframe.block_size ? predictor.Restore(subframe.residuals.Next())
                                             : 0);
  }
}

template <int kOrder>
__device__ void DecodeSubframe(FlacSubframe& subframe, const FrameWriter& writer) {
  FlacResiduals& residuals = subframe.residuals;
  Predictor<kOrder> predictor(subframe);
  BitWindow window;
  window.Load(residuals.in);
  for (int start = 0; start < subframe.block_size; start += kFlacGroup) {
    FlacGroup group;
    const bool usual = start >= subframe.num_verbatim && window.ReadGroup(residuals, group);
    if (!usual) DecodeSingly(subframe, start, predictor);
    const bool more = max(start + kFlacGroup, subframe.num_verbatim) < subframe.block_size;
    if (residuals.left == 0 && more) residuals.BeginPartition();
    window.Load(residuals.in);
    if (usual) {
#pragma unroll
      for (const std::int32_t residual : group) predictor.Push(predictor.Restore(residual));
    }
    predictor.GetLatest(group);
    writer.Write(start, group);
  }
}

struct DecodeFlacKernel {
  static constexpr const char* kName = "DecodeFlac";
  /// A batch has only tens of warps, which small blocks spread over as many multiprocessors.
  static constexpr int kThreads = kWarpLanes;
  struct Shared {};

  const PlacedFlacJob* jobs;
  int num_jobs;
  Spaces spaces;
  int* malformed;

  __device__ void operator()(Shared& /*shared*/) const {
    const int index = Block() * kThreads + Thread();
    if (index >= num_jobs) return;
    const PlacedFlacJob& placed = jobs[index];
    FlacJob job = placed.job;
    job.samples = reinterpret_cast<std::byte*>(spaces.scratch) + placed.samples;
    if (DecodeFrame(job, reinterpret_cast<const std::uint8_t*>(spaces.upload + placed.bytes)))
      return;
    memset(job.samples, 0, job.count * job.sample_size());
    atomicExch(malformed, placed.mark);
  }

  __device__ static bool DecodeFrame(const FlacJob& job, const std::uint8_t* bytes) {
    BitReader in = job.Subframes(bytes);
#pragma unroll 1
    for (int index = 0; index < (job.stereo() ? 2 : 1); ++index) {
      FlacSubframe subframe;
      if (!subframe.Begin(in, job.BitsOf(index), job.block_size)) return false;
      const FrameWriter writer(job, index, subframe.wasted_bits);
      if (subframe.order <= kUsualFlacOrder) {
        DecodeSubframe<kUsualFlacOrder>(subframe, writer);
      } else {
        DecodeSubframe<kMaxFlacOrder>(subframe, writer);
      }
      in = subframe.residuals.in;
    }
    return in.AtEnd();
  }
};

}  // namespace

void DecodeFlac(Span<PlacedFlacJob> jobs, Spaces spaces, int* malformed, Stream stream) {
  const auto count = static_cast<int>(jobs.size());
  Launch(DecodeFlacKernel{jobs.data(), count, spaces, malformed},
         DivideUp(count, DecodeFlacKernel::kThreads), stream);
}

}  // namespace wavefeed::cuda
