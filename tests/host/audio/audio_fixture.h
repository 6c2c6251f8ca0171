#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "host/audio/audio_file.h"
#include "tests/support/audio_files.h"
#include "tests/support/files.h"
#include "wavefeed/audio.h"
#include "wavefeed/error.h"

namespace wavefeed::test {

using Shorts = std::vector<std::int16_t>;
using Floats = std::vector<float>;

inline constexpr int kMp3 = SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III;
inline constexpr int kVorbis = SF_FORMAT_OGG | SF_FORMAT_VORBIS;
inline constexpr int kOpus = SF_FORMAT_OGG | SF_FORMAT_OPUS;
inline constexpr int kFlac = SF_FORMAT_FLAC | SF_FORMAT_PCM_16;

// A tone in noise, so that no two pieces are alike.
inline Shorts Signal(int count) {
  std::mt19937 random(1);
  Shorts samples(count);
  for (int i = 0; i < count; ++i) samples[i] = 8000 * std::sin(i * 0.07) + random() % 2000 - 1000;
  return samples;
}

inline Floats Slice(AudioFile& file, std::int64_t first, std::int64_t count) {
  Floats floats(count);
  if (file.info().type == SampleType::kFloat32) {
    file.Read(first, count, floats.data());
  } else {
    Shorts shorts(count);
    file.Read(first, count, shorts.data());
    std::ranges::transform(shorts, floats.begin(), [](int x) { return x / 32768.0f; });
  }
  return floats;
}

inline Floats Whole(const std::string& path) {
  AudioFile file(path, 0);
  return Slice(file, 0, file.info().num_samples);
}

inline std::string Refusal(const std::string& path, int channel = 0) {
  try {
    ReadAudio(path, channel);
  } catch (const DataError& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr(path));
    return error.what();
  }
  return "accepted";
}

inline void ExpectSlicesMatchWhole(const std::string& path) {
  const Floats whole = Whole(path);
  const std::int64_t size = std::ssize(whole);
  if (size == 0) return;
  AudioFile file(path, 0);
  for (const std::int64_t first :
       {size * 2 / 3, size / 7, size - 1, std::int64_t{0}, size * 9 / 10, size / 2}) {
    const Floats slice = Slice(file, first, std::min<std::int64_t>(3000, size - first));
    EXPECT_TRUE(std::equal(slice.begin(), slice.end(), whole.begin() + first))
        << "from " << first << " of " << size;
  }
}

class AudioFileTest : public testing::Test {
 protected:
  std::string Encode(const Shorts& samples, int format = 0) {
    return ReadFile(WriteAudio(folder_.Path("encoded"), samples, 16000, 1, format));
  }
  std::string Save(std::string_view bytes) { return folder_.Write("saved.wav", bytes); }

  TempFolder folder_;
};

}  // namespace wavefeed::test
