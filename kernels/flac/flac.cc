// Each lane works through a frame, subframe by subframe, and then takes the next job.
#include "kernels/flac/flac.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstring>

#include "kernels/common/host_device.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/flac/flac.cc"
#include <hwy/foreach_target.h>

#include "kernels/flac/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace wavefeed::cpu::HWY_NAMESPACE {
namespace {

/// The extra cache line keeps the lanes' rows from falling into the same few sets of the cache.
Index RowStride(int block_size) { return RoundUp(block_size, 16) + 16; }

/// Calls write(tag, i, left, right) for the wanted samples of a frame, at the stream's own width.
template <typename Write>
HWY_INLINE void ForEachPair(const FlacJob& job, const SubframeDecoder& a, const SubframeDecoder& b,
                            const Write& write) {
  // These are copies, which the stores cannot change.
  const std::int32_t *from_a = a.samples + job.first, *from_b = b.samples + job.first;
  const int wasted_a = a.wasted_bits, wasted_b = b.wasted_bits;
  ForEachVector(job.count, [=](auto floats, int i) HWY_ATTR {
    const hn::RebindToSigned<decltype(floats)> tag;
    auto left = hn::ShiftLeftSame(hn::LoadU(tag, from_a + i), wasted_a);
    auto right = hn::ShiftLeftSame(hn::LoadU(tag, from_b + i), wasted_b);
    if (job.channels == FlacChannels::kLeftSide) {
      right = left - right;
    } else if (job.channels == FlacChannels::kSideRight) {
      left += right;
    } else if (job.channels == FlacChannels::kMidSide) {
      const auto side = right;
      right = left - hn::ShiftRight<1>(side);
      left = right + side;
    }
    write(tag, i, left, right);
  });
}

template <typename Vector>
HWY_INLINE void StoreShorts(Vector samples, int shift, std::int16_t* out) {
  const hn::Rebind<std::int16_t, hn::DFromV<Vector>> shorts;
  hn::StoreU(hn::DemoteTo(shorts, hn::ShiftLeftSame(samples, shift)), shorts, out);
}

/// A mono frame has no `b`.
HWY_NOINLINE void WriteSamples(const FlacJob& job, const SubframeDecoder& a,
                               const SubframeDecoder& b) {
  const int bits = job.bits;
  if (!job.stereo()) {
    const std::int32_t* from = a.samples + job.first;
    const int shift = a.wasted_bits + 16 - bits;
    auto* out = static_cast<std::int16_t*>(job.samples);
    ForEachVector(job.count, [=](auto floats, int i) HWY_ATTR {
      StoreShorts(hn::LoadU(hn::RebindToSigned<decltype(floats)>(), from + i), shift, out + i);
    });
  } else if (job.mean()) {
    float* out = static_cast<float*>(job.samples);
    const float scale = 1.0F / static_cast<float>(1 << bits);
    ForEachPair(job, a, b, [=](auto tag, int i, auto left, auto right) HWY_ATTR {
      const hn::RebindToFloat<decltype(tag)> floats;
      hn::StoreU(hn::ConvertTo(floats, left + right) * hn::Set(floats, scale), floats, out + i);
    });
  } else {
    auto* out = static_cast<std::int16_t*>(job.samples);
    const bool wants_left = job.channel == 0;
    ForEachPair(job, a, b, [=](auto /*tag*/, int i, auto left, auto right) HWY_ATTR {
      // A malformed frame's sums may not fit. They wrap, as they do in the CUDA kernel.
      const auto top = hn::ShiftLeftSame(wants_left ? left : right, 32 - bits);
      StoreShorts(hn::ShiftRight<16>(top), 0, out + i);
    });
  }
}

/// The scalar part of a lane's work: all but the whole groups in the middle of a subframe.
class FrameDecoder {
 public:
  bool idle() const { return job_ == nullptr; }
  SubframeDecoder& subframe() { return subframes_[index_]; }
  int groups_left() { return (job_->block_size - subframe().done) / kFlacGroup; }

  /// `rows` has room for two blocks. Like Advance, it returns false, and leaves the lane idle, if
  /// the frame is malformed.
  bool Begin(const FlacJob& job, const std::uint8_t* bytes, std::int32_t* rows) {
    job_ = &job;
    index_ = 0;
    return BeginSubframe(job.Subframes(bytes), rows);
  }

  /// Finishes a subframe that has no whole group left, and the frame if that was its last.
  bool Advance() {
    subframe().DecodeTo(job_->block_size);
    const BitReader in = subframe().residuals.in;
    if (index_ == 0 && job_->stereo()) {
      index_ = 1;
      return BeginSubframe(in, subframes_[0].samples + RowStride(job_->block_size));
    }
    if (!in.AtEnd()) return GiveUp();
    WriteSamples(*job_, subframes_[0], subframes_[1]);
    job_ = nullptr;
    return true;
  }

 private:
  bool BeginSubframe(BitReader in, std::int32_t* row) {
    if (!subframe().Start(in, job_->BitsOf(index_), job_->block_size, row)) return GiveUp();
    subframe().destination = {static_cast<const std::byte*>(job_->samples),
                              job_->count * job_->sample_size()};
    // From a multiple of the group on, partitions of the usual sizes end where groups do.
    subframe().DecodeTo(std::min(RoundUp(subframe().done, kFlacGroup), job_->block_size));
    return true;
  }

  bool GiveUp() {
    std::memset(job_->samples, 0, job_->count * job_->sample_size());
    job_ = nullptr;
    return false;
  }

  const FlacJob* job_ = nullptr;
  int index_ = 0;
  SubframeDecoder subframes_[2];
};

}  // namespace

/// Two rows for each lane, and one for the idle lanes to share.
std::size_t FlacWorkSize(int block_size) { return (2 * kMaxLanes + 1) * RowStride(block_size); }

bool DecodeFlac(std::span<const FlacJob> jobs, const std::uint8_t* bytes, std::int32_t* work) {
  Index stride = 0;
  for (const FlacJob& job : jobs) stride = std::max(stride, RowStride(job.block_size));
  FrameDecoder decoders[kLanes];
  bool sound = true;
  for (auto next = jobs.begin();;) {
    FlacLanes lanes = {};
    int groups = INT_MAX;
    for (int l = 0; l < kLanes; ++l) {
      FrameDecoder& decoder = decoders[l];
      while (decoder.idle() ? next != jobs.end() : decoder.groups_left() == 0) {
        sound &= decoder.idle() ? decoder.Begin(*next++, bytes, work + (1 + 2 * l) * stride)
                                : decoder.Advance();
      }
      if (decoder.idle()) continue;
      lanes[l] = &decoder.subframe();
      groups = std::min(groups, decoder.groups_left());
    }
    if (groups == INT_MAX) return sound;
    DecodeGroups(lanes, bytes, groups, work);
  }
}

}  // namespace wavefeed::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace wavefeed::cpu {

HWY_EXPORT(FlacWorkSize);
HWY_EXPORT(DecodeFlac);

std::size_t FlacWorkSize(int block_size) { return HWY_DYNAMIC_DISPATCH(FlacWorkSize)(block_size); }

bool DecodeFlac(std::span<const FlacJob> jobs, const std::uint8_t* bytes, std::int32_t* work) {
  return HWY_DYNAMIC_DISPATCH(DecodeFlac)(jobs, bytes, work);
}

}  // namespace wavefeed::cpu
#endif
