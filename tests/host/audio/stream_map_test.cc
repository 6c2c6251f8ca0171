// Pieces of long lossy recordings, and the maps that make them cheap.
#include "host/audio/stream_map.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <ogg/ogg.h>
#include <sndfile.h>
#include <sys/stat.h>

#include <fstream>
#include <random>
#include <thread>

#include "tests/host/audio/audio_fixture.h"

namespace wavefeed::test {
namespace {

/// All that this process has read so far.
std::int64_t BytesRead() {
  std::string name;
  std::int64_t bytes = -1;
  std::ifstream("/proc/self/io") >> name >> bytes;
  return bytes;
}

Floats WithLibsndfile(const std::string& path, int channel) {
  SF_INFO info = {};
  SNDFILE* file = sf_open(path.c_str(), SFM_READ, &info);
  Floats frames(info.frames * info.channels), samples(info.frames);
  EXPECT_EQ(sf_readf_float(file, frames.data(), info.frames), info.frames);
  sf_close(file);
  for (std::int64_t i = 0; i < info.frames; ++i) samples[i] = frames[i * info.channels + channel];
  return samples;
}

/// One Ogg stream with the audio packets of `ogg` many times over. Its pages end inside packets.
std::string RepeatPackets(const std::string& ogg, std::size_t headers, int times) {
  std::vector<std::string> packets(1);
  for (std::size_t at = 0; at < ogg.size();) {
    const std::string sizes = ogg.substr(at + 27, static_cast<unsigned char>(ogg[at + 26]));
    at += 27 + sizes.size();
    for (const unsigned char size : sizes) {
      packets.back() += ogg.substr(std::exchange(at, at + size), size);
      if (size < 255) packets.emplace_back();
    }
  }
  packets.pop_back();
  const std::size_t audio = packets.size() - headers, total = headers + times * audio;
  ogg_stream_state stream;
  ogg_stream_init(&stream, 7);
  std::string result;
  for (std::size_t i = 0; i < total; ++i) {
    std::string& bytes = packets[i < headers ? i : headers + (i - headers) % audio];
    ogg_packet packet = {reinterpret_cast<unsigned char*>(bytes.data()),
                         std::ssize(bytes),
                         0,
                         i + 1 == total,
                         /*granulepos=*/-1,
                         0};
    ogg_stream_packetin(&stream, &packet);
    for (ogg_page page; ogg_stream_pageout_fill(&stream, &page, 1 << 16) != 0;) {
      result.append(reinterpret_cast<char*>(page.header), page.header_len);
      result.append(reinterpret_cast<char*>(page.body), page.body_len);
    }
  }
  ogg_stream_clear(&stream);
  return result;
}

class LongRecordings : public AudioFileTest {
 protected:
  // Encoding is slow, so it is one second over and over.
  std::string Long(int format, int seconds) {
    const std::string once =
        ReadFile(WriteAudio(folder_.Path("once"), Signal(2 * 48000), 48000, 2, format));
    if (format != kMp3) return RepeatPackets(once, format == kOpus ? 2 : 3, seconds);
    std::string bytes;
    for (int i = 0; i < seconds; ++i) bytes += once;
    for (std::size_t at = 0; (at = bytes.find("Xing", at)) != std::string::npos;) bytes[at] = 0;
    return bytes;
  }
};

TEST_F(LongRecordings, SoundFilesGiveWhatLibsndfileGives) {
  for (const int format : {kMp3, kVorbis, kOpus}) {
    for (const auto& [rate, channels] : {std::pair{8000, 1}, {24000, 2}, {48000, 1}, {48000, 4}}) {
      if (format == kMp3 && channels > 2) continue;
      SCOPED_TRACE(testing::Message() << rate << " Hz, " << channels << ", " << std::hex << format);
      const std::string path =
          WriteAudio(folder_.Path("a"), Signal(9001 * channels), rate, channels, format);
      const Audio audio = ReadAudio(path, channels - 1);
      EXPECT_EQ(audio.sample_rate, rate);
      EXPECT_TRUE(std::get<Floats>(audio.samples) == WithLibsndfile(path, channels - 1));
    }
  }
}

TEST_F(LongRecordings, AnyPieceEqualsTheWhole) {
  std::mt19937 random(1);
  for (const int format : {kMp3, kVorbis, kOpus}) {
    const std::string path = Save(Long(format, 32));
    ASSERT_GT(std::filesystem::file_size(path), 3 * kSeekPointSpacing);
    const Floats whole = Whole(path);
    AudioFile file(path, 0);
    std::size_t first = 0;
    for (int trial = 0; trial < 40; ++trial) {
      // Every other piece lies just after the last, or overlaps it.
      first = (trial % 2 == 0 ? random() : first + random() % 6000) % (whole.size() - 3000);
      const Floats piece = Slice(file, first, 3000);
      EXPECT_TRUE(std::equal(piece.begin(), piece.end(), &whole[first]))
          << first << " of " << std::hex << format;
    }
  }
}

TEST_F(LongRecordings, APieceReadsLittleOnceTheFileHasBeenOpened) {
  if (BytesRead() < 0) GTEST_SKIP() << "the kernel does not count reads";
  for (const int format : {kMp3, kVorbis, kOpus}) {
    const std::string path = Save(Long(format, 400));
    ASSERT_GT(std::filesystem::file_size(path), 3 << 20);
    const std::int64_t length = AudioFile(path, 0).info().num_samples;
    for (const std::int64_t first : {length / 50, length / 2, length - 48000}) {
      const std::int64_t before = BytesRead();
      AudioFile file(path, 0);
      Slice(file, first, 48000);
      EXPECT_LT(BytesRead() - before, 4 * kSeekPointSpacing) << std::hex << format;
    }

    AudioFile file(path, 0);
    const std::int64_t before = BytesRead(), count = length / 40;
    for (std::int64_t first = 0; first < count; first += 2000) Slice(file, first, 1500);
    EXPECT_LT(BytesRead() - before, std::filesystem::file_size(path) / 8) << std::hex << format;
  }
}

TEST_F(LongRecordings, AFileRewrittenWithItsSizeAndTimeIsMappedAgain) {
  const std::string whole = Long(kMp3, 40), half = Long(kMp3, 20);
  const std::string path = Save(whole);
  const std::int64_t length = AudioFile(path, 0).info().num_samples;
  struct stat status = {};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  Save(half + std::string(half.size(), '\0'));
  const timespec times[] = {status.st_atim, status.st_mtim};
  ASSERT_EQ(utimensat(AT_FDCWD, path.c_str(), times, 0), 0);
  EXPECT_EQ(AudioFile(path, 0).info().num_samples, length / 2);
}

TEST_F(LongRecordings, ThreadsShareAMap) {
  const std::string path = Save(Long(kVorbis, 40));
  const auto read = [&](Floats& piece) {
    AudioFile file(path, 0);
    piece = Slice(file, 30 * 48000, 1000);
  };
  Floats ours, theirs;
  std::jthread other(read, std::ref(theirs));
  read(ours);
  other.join();
  EXPECT_EQ(ours, theirs);
}

TEST(StreamMapCache, DropsWhatWasUsedLongestAgo) {
  const auto map_of = [](std::size_t bytes) {
    auto map = std::make_shared<StreamMap>();
    map->parts.push_back({.points = std::vector<SeekPoint>(bytes / sizeof(SeekPoint))});
    return map;
  };
  StreamMapCache cache(25000);
  cache.Add({1}, map_of(10000));
  cache.Add({2}, map_of(10000));
  EXPECT_NE(cache.Find({1}), nullptr);
  cache.Add({3}, map_of(10000));
  cache.Add({4}, map_of(30000));
  for (const int key : {1, 2, 3, 4}) EXPECT_EQ(cache.Find({key}) != nullptr, key % 2 == 1) << key;
}

}  // namespace
}  // namespace wavefeed::test
