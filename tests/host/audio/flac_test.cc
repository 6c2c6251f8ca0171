// Our FLAC decoder, on every Highway target. Most tests go to FlacFrames, because AudioFile would
// hide a fault of ours by turning to libsndfile.
#include "kernels/flac/flac.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <algorithm>
#include <span>

#include "host/audio/audio_file.h"
#include "host/audio/find_audio_files.h"
#include "kernels/flac/scan.h"
#include "tests/host/audio/flac_fixture.h"
#include "tests/support/containers.h"
#include "tests/support/files.h"
#include "wavefeed/config.h"
#include "wavefeed/error.h"

namespace wavefeed::test {
namespace {

/// Through AudioFile. Unset if the stream is refused.
std::optional<Shorts> TryRead(const std::string& bytes, int first = 0, int count = -1) {
  try {
    AudioFile file(std::as_bytes(std::span(bytes)), "a.flac", 0);
    Shorts samples(count < 0 ? file.info().num_samples : count);
    file.Read(first, std::ssize(samples), samples.data());
    return samples;
  } catch (const DataError& error) {
    EXPECT_THAT(error.what(), testing::StartsWith("a.flac"));
    return std::nullopt;
  }
}

class Flac : public testing::TestWithParam<std::int64_t>, protected FlacDraws {
 protected:
  Flac() { hwy::SetSupportedTargetsForTest(GetParam()); }
  ~Flac() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(, Flac, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST_P(Flac, PooledCropsOfAnySettingsAreWhatWasEncoded) {
  FlacQueue queue;
  std::vector<Shorts> decoded, expected;
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const FlacSettings settings = DrawSettings();
    const int size = Draw(1, std::min(30000, 300 * settings.block_size));
    const Ints samples = DrawSignal(size, settings);
    const FlacStream stream = EncodeFlac(samples, settings);
    Covered file(stream.bytes);
    ASSERT_EQ(file.size(), size);
    for (int crop = 0; crop < 6; ++crop) {
      const int first = crop == 3 ? 0 : Draw(0, size - 1);
      const int count = crop == 3 ? size : Draw(1, std::min(size - first, 9000));
      const int channel = Draw(0, settings.channels - 1);
      decoded.push_back(file.Queue(first, count, channel, queue));
      expected.push_back(Piece(samples, settings, first, count, channel));
    }
    if (settings.channels == 1) continue;
    EXPECT_TRUE(file.Read<float>(0, size, kChannelMean) == MeanPiece(samples, settings, 0, size));
  }
  EXPECT_TRUE(queue.Finish());
  for (std::size_t i = 0; i < decoded.size(); ++i) EXPECT_TRUE(decoded[i] == expected[i]) << i;
}

TEST_P(Flac, TheLargestBlocksAreCovered) {
  const FlacSettings settings = {.channels = 2, .block_size = 65535};
  const Ints samples = DrawSignal(140000, settings);
  const FlacStream stream = EncodeFlac(samples, settings);
  EXPECT_TRUE(Covered(stream.bytes).Read(0, 140000, 1) == Piece(samples, settings, 0, 140000, 1));
}

TEST_P(Flac, EscapesAndWideParametersAreRead) {
  Shorts expected, samples(96);
  const std::string frame = DrawEscapes(expected);
  FlacQueue queue;
  queue.Add({.block_size = 96, .count = 96, .samples = samples.data()}, frame);
  EXPECT_TRUE(queue.Finish());
  EXPECT_EQ(samples, expected);
}

TEST_P(Flac, RealFilesGiveWhatLibFlacGives) {
  REQUIRE_TEST_DATA();
  std::vector<std::string> paths = FindAudioFiles(DataPath("speech/librispeech"));
  std::erase_if(paths, [](const std::string& path) { return !path.ends_with(".flac"); });
  ASSERT_GE(paths.size(), 20);
  for (const std::string& path : paths) {
    const Shorts expected = DecodeWithLibFlac(path);
    const std::string bytes = ReadFile(path);
    Covered file(bytes);
    const int first = Draw(0, file.size() - 16000);
    EXPECT_TRUE(std::ranges::equal(file.Read(first, 16000), std::span(&expected[first], 16000)));
    EXPECT_TRUE(file.Read(0, file.size()) == expected) << path;
  }
}

TEST_P(Flac, TheCrcHoldsForAFrameOfAnySizeUntilABitFlips) {
  std::string body;
  for (int size = 1; size < 1500; ++size) {
    body += static_cast<char>(Draw(0, 255));
    std::string frame = body + FlacCrc(body);
    EXPECT_TRUE(cpu::FlacCrcHolds(frame)) << size;
    for (int flips = 1; flips <= 2; ++flips) {  // An even number gets past the parity.
      frame[Draw(0, size + 1)] ^= 1 << (2 * Draw(0, 3) + flips % 2);
      EXPECT_FALSE(cpu::FlacCrcHolds(frame)) << size;
    }
  }
}

TEST_P(Flac, EveryFlipAndCutOfTheFramesIsCaught) {
  const FlacSettings settings = {.channels = 2, .block_size = 256};
  const Ints samples = DrawSignal(3000, settings);
  const FlacStream stream = EncodeFlac(samples, settings);
  const int begin = stream.frame_offsets.front(), end = stream.bytes.size();
  for (int trial = 0; trial < 3000; ++trial) {
    std::string bytes = stream.bytes;
    const int at = Draw(begin, end - 1);
    if (trial % 3 == 0) bytes[at] ^= 1 << Draw(0, 7);
    if (trial % 3 == 1) bytes.resize(at);
    if (trial % 3 == 2) bytes.erase(at, Draw(1, 900));
    EXPECT_FALSE(TryRead(bytes)) << trial << " at " << at << " of " << end;

    // A crop that lies elsewhere may still be read.
    const int first = Draw(0, 2500);
    if (const std::optional<Shorts> crop = TryRead(bytes, first, 500)) {
      EXPECT_TRUE(*crop == Piece(samples, settings, first, 500)) << trial << " at " << at;
    }
  }
}

TEST_P(Flac, AFrameThatIsMissingRepeatedOrMisplacedIsCaught) {
  const FlacSettings settings = {.block_size = 256};
  const FlacStream stream = EncodeFlac(DrawSignal(3000, settings), settings);
  const auto frames = [&](int first, int end) {
    const std::size_t from = first == 0 ? 0 : stream.frame_offsets[first];
    return stream.bytes.substr(from, stream.frame_offsets[end] - from);
  };
  EXPECT_TRUE(TryRead(frames(0, 5) + frames(5, 12)));
  EXPECT_FALSE(TryRead(frames(0, 5) + frames(6, 12)));
  EXPECT_FALSE(TryRead(frames(0, 5) + frames(4, 12)));
  EXPECT_FALSE(TryRead(frames(0, 4) + frames(5, 6) + frames(4, 5) + frames(6, 12)));
}

TEST_P(Flac, AMalformedFrameStaysInBoundsAndSparesTheOthers) {
  const FlacSettings settings = {.channels = 2, .block_size = 192};
  const Ints samples = DrawSignal(20 * 192, settings);
  const FlacStream stream = EncodeFlac(samples, settings);
  const Shorts expected = Piece(samples, settings, 0, 20 * 192);
  int malformed = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const std::ptrdiff_t number = Draw(0, 19);
    const std::string bytes = Garble(stream, number);
    FlacQueue queue;
    Shorts decoded = Covered(bytes).Queue(0, 20 * 192, 0, queue);
    if (!queue.Finish()) {
      ++malformed;
      EXPECT_EQ(std::count(&decoded[192 * number], &decoded[192 * number] + 192, 0), 192);
    }
    std::copy_n(expected.begin() + 192 * number, 192, decoded.begin() + 192 * number);
    EXPECT_TRUE(decoded == expected) << trial;
  }
  EXPECT_GT(malformed, 200);
}

TEST_P(Flac, WhatIsNotCoveredHasTheSameSamples) {
  const FlacSettings settings = {.block_size = 256};
  const Ints samples = DrawSignal(9000, settings);
  const std::string bytes = EncodeFlac(samples, settings).bytes;
  const std::string id3v1 = "TAG" + std::string(125, ' ');
  const std::string id3v2 = std::string("ID3\3\0\0\0\0\0\12", 10) + std::string(10, '\0');
  for (const std::string& tagged : {bytes + id3v1, id3v2 + bytes}) {
    EXPECT_THROW(Covered{tagged}, std::logic_error);
    EXPECT_TRUE(TryRead(tagged) == Piece(samples, settings, 0, 9000));
    EXPECT_TRUE(TryRead(tagged, 5000, 900) == Piece(samples, settings, 5000, 900));
  }
}

// Zeros after a frame do not disturb its CRC, so they show only when the frame is decoded.
TEST_P(Flac, AStreamPaddedWithZerosIsReadWhole) {
  const FlacSettings settings;
  const Ints samples = DrawSignal(9000, settings);
  const std::string bytes = EncodeFlac(samples, settings).bytes + std::string(100, '\0');
  EXPECT_TRUE(TryRead(bytes) == Piece(samples, settings, 0, 9000));
}

TEST_P(Flac, AnOddDepthThatIsNotCoveredIsRefusedWithAdvice) {
  const std::string bytes = EncodeFlac(Ints(100), {.bits = 20}).bytes;
  EXPECT_THAT([&] { AudioFile(std::as_bytes(std::span(bytes)), "a.flac", 0); },
              testing::ThrowsMessage<DataError>(testing::ContainsRegex("20-bit FLAC.*ffmpeg")));
}

}  // namespace
}  // namespace wavefeed::test
