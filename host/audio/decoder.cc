#include "host/audio/decoder.h"

#include <fmt/core.h>
#include <pthread.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "host/audio/unsupported.h"
#include "kernels/common/limits.h"

namespace wavefeed {
namespace {

// A codec with memory is decoded from its start for this long, and after that with a run-up.
constexpr std::int64_t kExactSeconds = 30;
constexpr std::int64_t kRunUpSeconds = 2;
constexpr std::int64_t kOpusBlockSeconds = 5;
static_assert(kExactSeconds % kOpusBlockSeconds == 0);

// Every sf_open writes libsndfile's global error state, even one that succeeds.
std::mutex open_mutex;
void LockOpening() noexcept { open_mutex.lock(); }
void UnlockOpening() noexcept { open_mutex.unlock(); }
// A child forked while another thread opens a file must not inherit the lock.
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork(LockOpening, UnlockOpening, UnlockOpening);

bool IsMpeg(int container) { return container == SF_FORMAT_MPEG; }

}  // namespace

Decoder::Decoder(ByteSource& bytes) : bytes_(bytes) {
  if (const auto reason = ExplainMisplacedSamples(bytes_.head())) bytes_.Reject(*reason);
  MendStreamedWav(bytes_);
  Open();
  if (sample_rate() < kMinSampleRate || sample_rate() > kMaxSampleRate) {
    bytes_.Reject(fmt::format("has a sample rate of {} Hz; {} to {} are allowed", sample_rate(),
                              kMinSampleRate, kMaxSampleRate));
  }
  if (container() == SF_FORMAT_OGG) last_page_ = ReadLastOggPage(bytes_);
  if (IsTruncated()) {
    bytes_.Reject("is truncated: it ends before its header says it does", Flaw::kTruncated);
  }
  SettleLength();
}

bool Decoder::fits_int16() const {
  switch (codec()) {
    case SF_FORMAT_PCM_S8:
    case SF_FORMAT_PCM_U8:
    case SF_FORMAT_PCM_16:
    case SF_FORMAT_ULAW:
    case SF_FORMAT_ALAW:
    case SF_FORMAT_IMA_ADPCM:
    case SF_FORMAT_MS_ADPCM:
    case SF_FORMAT_GSM610:
      return true;
    default:
      return false;
  }
}

void Decoder::Open() {
  static constexpr auto kSelf = [](void* self) { return static_cast<Decoder*>(self); };
  SF_VIRTUAL_IO callbacks = {
      .get_filelen = [](void* self) -> sf_count_t { return kSelf(self)->bytes_.size(); },
      .seek = [](sf_count_t offset, int whence,
                 void* self) { return kSelf(self)->SeekBytes(offset, whence); },
      .read = [](void* destination, sf_count_t count,
                 void* self) { return kSelf(self)->ReadBytes(destination, count); },
      .write = nullptr,
      .tell = [](void* self) -> sf_count_t { return kSelf(self)->byte_position_; }};
  file_.reset();
  info_ = {};
  byte_position_ = position_ = start_ = 0;

  std::unique_lock lock(open_mutex);
  open_lock_ = &lock;
  file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info_, this));
  open_lock_ = nullptr;
  const std::string reason = file_ ? "" : sf_strerror(nullptr);
  lock.unlock();

  RethrowReadFailure();
  if (!file_) bytes_.Reject(ExplainUnsupported(bytes_).value_or("cannot be decoded: " + reason));
}

// libsndfile takes these formats to be as long as the file happens to be.
bool Decoder::IsTruncated() const {
  switch (container()) {
    case SF_FORMAT_WAV:
    case SF_FORMAT_WAVEX:
      return ChunkIsTruncated("data");
    case SF_FORMAT_AIFF:
      return ChunkIsTruncated("SSND");
    case SF_FORMAT_RF64: {
      const std::uint64_t size = Rf64DataSize(bytes_.head());
      return size != UINT64_MAX && std::cmp_greater(size, bytes_.size());
    }
    case SF_FORMAT_NIST:  // Some writers count the samples of all channels.
      return SphereSampleCount(bytes_.head()) > info_.frames &&
             SphereSampleCount(bytes_.head()) != info_.frames * channels();
    case SF_FORMAT_OGG:
      return last_page_.truncated;
    default:
      return false;
  }
}

// The measure is the whole file, because some writers count the header into the chunk.
bool Decoder::ChunkIsTruncated(std::string_view id) const {
  SF_CHUNK_INFO chunk = {};
  chunk.id_size = id.copy(chunk.id, id.size());
  const SF_CHUNK_ITERATOR* found = sf_get_chunk_iterator(file_.get(), &chunk);
  return found != nullptr && sf_get_chunk_size(found, &chunk) == SF_ERR_NO_ERROR &&
         chunk.datalen > bytes_.size() && !IsUnknownSize(chunk.datalen);
}

void Decoder::SettleLength() {
  // mpg123 guesses such a file's length from its size and its first frame's bit rate, and
  // libsndfile reads no further than the guess. Make the guess too long, and count.
  if (IsMpeg(container()) && !Mp3StatesLength(bytes_)) {
    overstate_size_ = true;
    Open();
  }
  if (overstate_size_ || info_.frames == SF_COUNT_MAX) {
    frames_ = Skip(kMaxSignalLength + 1);
    if (frames_ > kMaxSignalLength) {
      bytes_.Reject(fmt::format("states no length, and has over {} samples", kMaxSignalLength));
    }
    return;
  }
  frames_ = info_.frames;
  const bool bounded_by_file_size = container() != SF_FORMAT_FLAC && container() != SF_FORMAT_OGG &&
                                    !IsMpeg(container()) && frames_ <= bytes_.size();
  if (frames_ > kLongestUnprovenLength && !bounded_by_file_size) {
    Seek(frames_ - 1);
    if (Skip(1) != 1) RejectAsShort();
  }
}

template <typename Sample>
void Decoder::Read(std::int64_t first, std::int64_t count, Sample* samples) {
  const std::int64_t block =
      codec() == SF_FORMAT_OPUS ? kOpusBlockSeconds * sample_rate() : INT64_MAX;
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t size = std::min(count - done, block - (first + done) % block);
    Seek(first + done);
    if (Decode(size, samples + done * channels()) != size) RejectAsShort();
    done += size;
  }
}
template void Decoder::Read(std::int64_t, std::int64_t, std::int16_t*);
template void Decoder::Read(std::int64_t, std::int64_t, float*);

// Whether what came before a frame leaves a trace in it, however far back the decoding starts.
bool Decoder::HasMemory() const { return IsMpeg(container()) || codec() == SF_FORMAT_OPUS; }

// Only decoding from 0 is exact for such a codec. That is affordable in an utterance; deep in a
// long recording, a run-up lets the trace fade. In MP3 only rounding is left of it. In Opus more
// can be, so each block of it has one run-up, the same for a slice as for a read of the whole.
std::int64_t Decoder::DecodingStart(std::int64_t frame) const {
  if (!info_.seekable) return 0;
  if (codec() == SF_FORMAT_VORBIS) {  // libsndfile misplaces a seek into the last page.
    return std::max<std::int64_t>(0, std::min(frame, frames_ - last_page_.samples - 1));
  }
  if (!HasMemory()) return frame;
  if (codec() == SF_FORMAT_OPUS) frame -= frame % (kOpusBlockSeconds * sample_rate());
  return frame < kExactSeconds * sample_rate() ? 0 : frame - kRunUpSeconds * sample_rate();
}

void Decoder::Seek(std::int64_t frame) {
  if (!file_) Open();
  const std::int64_t start = DecodingStart(frame);
  const bool on_the_way = start == start_ && position_ <= frame;
  const bool there = frame == position_ && codec() != SF_FORMAT_OPUS;
  if (!on_the_way && !there) Restart(start);
  const std::int64_t gap = frame - position_;
  if (gap > 0 && Skip(gap) != gap) RejectAsShort();
}

void Decoder::Restart(std::int64_t start) {
  // Unlike a seek, opening resets all of a decoder's state.
  if (position_ > 0 && (start == 0 || HasMemory())) Open();
  if (start == 0) return;
  position_ = start_ = sf_seek(file_.get(), start, SEEK_SET);
  RethrowReadFailure();
  if (position_ != start) RejectAsShort();
}

// Returns the frames skipped, which are fewer than `count` at the end of the file.
std::int64_t Decoder::Skip(std::int64_t count) {
  const std::int64_t step = std::max(1, 16384 / channels());
  std::vector<float> discarded(step * channels());
  std::int64_t done = 0;
  while (done < count) {
    const std::int64_t got = Decode(std::min(step, count - done), discarded.data());
    if (got <= 0) break;
    done += got;
  }
  return done;
}

template <typename Sample>
std::int64_t Decoder::Decode(std::int64_t count, Sample* samples) {
  std::int64_t got = 0;
  if constexpr (std::is_same_v<Sample, float>) {
    got = sf_readf_float(file_.get(), samples, count);
  } else {
    got = sf_readf_short(file_.get(), samples, count);
  }
  RethrowReadFailure();
  // libFLAC fills a damaged frame with silence, so the count does not tell.
  if (sf_error(file_.get()) != SF_ERR_NO_ERROR) {
    const std::string reason = sf_strerror(file_.get());
    file_.reset();
    bytes_.Reject(fmt::format("is truncated or damaged ({})", reason), Flaw::kTruncated);
  }
  position_ += got;
  return got;
}

void Decoder::RethrowReadFailure() {
  if (!read_failure_) return;
  file_.reset();
  std::rethrow_exception(std::exchange(read_failure_, nullptr));
}

void Decoder::RejectAsShort() {
  file_.reset();
  bytes_.Reject(fmt::format("is truncated or damaged: it lacks some of the {} samples that its "
                            "header claims",
                            frames_),
                Flaw::kTruncated);
}

sf_count_t Decoder::SeekBytes(sf_count_t offset, int whence) {
  const sf_count_t origin = whence == SEEK_SET   ? 0
                            : whence == SEEK_CUR ? byte_position_
                                                 : bytes_.size();
  if (offset < -origin || offset > SF_COUNT_MAX - origin) return -1;
  byte_position_ = origin + offset;
  constexpr int kBitRateSpan = 64;  // No MPEG stream's bit rates differ by more.
  const bool asks_for_size = whence == SEEK_END && offset == 0;
  return overstate_size_ && asks_for_size ? byte_position_ * kBitRateSpan : byte_position_;
}

sf_count_t Decoder::ReadBytes(void* destination, sf_count_t count) {
  // Other threads may open files while this one waits for the disk: libsndfile sets the error that
  // Open reports after its last read.
  const bool unlock = open_lock_ != nullptr && count > std::ssize(bytes_.head()) - byte_position_ &&
                      byte_position_ < bytes_.size();
  if (unlock) open_lock_->unlock();
  sf_count_t got = 0;
  try {
    got = bytes_.Read(byte_position_, count, static_cast<char*>(destination));
  } catch (...) {
    read_failure_ = std::current_exception();
  }
  if (unlock) open_lock_->lock();
  byte_position_ += got;
  return got;
}

}  // namespace wavefeed
