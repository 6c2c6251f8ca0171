#pragma once

#include <sndfile.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>

#include "host/audio/byte_source.h"
#include "host/audio/containers.h"
#include "host/audio/decoder.h"

namespace wavefeed {

/// libsndfile over a ByteSource, with its lengths and seeks made dependable.
class SndfileDecoder final : public Decoder {
 public:
  /// Reads the header, and more where that alone does not settle the length. `container` is that
  /// of `bytes`, if they have one.
  explicit SndfileDecoder(ByteSource& bytes, const std::optional<Container>& container = {});

  void Read(std::int64_t first, std::int64_t count, float* samples) override;
  void Read(std::int64_t first, std::int64_t count, std::int16_t* samples) override;

 private:
  int codec() const { return info_.format & SF_FORMAT_SUBMASK; }
  bool is_flac() const { return (info_.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC; }

  void Open();
  void SettleLength(std::int64_t fact_frames);
  template <typename Sample>
  void ReadFrames(std::int64_t first, std::int64_t count, Sample* samples);
  void Seek(std::int64_t frame);
  std::int64_t Skip(std::int64_t count);
  template <typename Sample>
  std::int64_t Decode(std::int64_t count, Sample* samples);
  void RethrowReadFailure();
  [[noreturn]] void RejectAsShort();

  // libsndfile's callbacks.
  sf_count_t SeekBytes(sf_count_t offset, int whence);
  sf_count_t ReadBytes(void* destination, sf_count_t count);

  ByteSource& bytes_;
  std::int64_t size_;  // As libsndfile is told it.
  std::int64_t byte_position_ = 0;
  std::exception_ptr read_failure_;  // Waits here, since it must not unwind through C.
  std::unique_lock<std::mutex>* open_lock_ = nullptr;  // Set inside sf_open_virtual.

  SF_INFO info_ = {};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};  // Null after a failure.
  std::int64_t position_ = 0;  // The next frame that file_ yields.
};

}  // namespace wavefeed
