#include "tests/fuzz/targets.h"

#include <ogg/ogg.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "host/audio/audio_file.h"
#include "host/audio/foreign.h"
#include "host/config/cmvn_file.h"
#include "host/corpus/lmdb_pages.h"
#include "host/loader/state.h"
#include "host/util/bytes.h"
#include "kernels/flac/flac.h"
#include "kernels/flac/subframe_decoder.h"
#include "tests/support/files.h"
#include "wavefeed/wavefeed.h"

namespace wavefeed::fuzz {
namespace {

template <typename Parse>
bool Accepts(const Parse& parse) {
  try {
    parse();
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool ReadsAsCorpus(const std::string& path, const test::TempFolder& folder) {
  CorpusOptions options;
  options.cache_folder = folder.Path("cache");
  return Accepts([&] {
    const Corpus corpus({path}, options);
    for (std::size_t i = 0; i < std::min<std::size_t>(corpus.size(), 8); ++i) {
      corpus.seconds(i);
      corpus.source(i);
      Accepts([&] { corpus.Read(i); });
    }
  });
}

/// A list names files and folders to open, and these could lead out of its own folder.
bool MayEscape(std::string_view list) {
  return list.starts_with("\x1f\x8b") || list.find_first_of("/~") != std::string_view::npos ||
         list.find("..") != std::string_view::npos || list.find("\\u00") != std::string_view::npos;
}

/// One second of 8-bit audio at 1 kHz.
std::string TinyWav() {
  using namespace std::string_literals;
  return "RIFF\x0c\4\0\0WAVEfmt \x10\0\0\0\1\0\1\0\xe8\3\0\0\xe8\3\0\0\1\0\x08\0data\xe8\3\0\0"s +
         std::string(1000, 'x');
}

/// No mutation would get past the CRC of an Ogg page.
std::string WithOggCrcs(std::string bytes) {
  constexpr std::size_t kHeaderSize = 27;
  for (std::size_t at = 0; (at = bytes.find("OggS", at)) != std::string::npos; ++at) {
    const std::size_t body = at + kHeaderSize + ByteAt(bytes, at + kHeaderSize - 1);
    std::size_t end = body;
    for (std::size_t i = at + kHeaderSize; i < body; ++i) end += ByteAt(bytes, i);
    if (end > bytes.size()) break;
    auto* data = reinterpret_cast<unsigned char*>(bytes.data());
    ogg_page page = {data + at, static_cast<long>(body - at), data + body,
                     static_cast<long>(end - body)};
    ogg_page_checksum_set(&page);
  }
  return bytes;
}

}  // namespace

bool Audio(std::string_view bytes) {
  const std::string mended = WithOggCrcs(std::string(bytes));
  const std::vector<char> exact(mended.begin(), mended.end());  // With no slack to read into.
  Accepts([&] {
    ByteSource source(std::as_bytes(std::span(exact)), "audio");
    if (!FindForeignFormat(source)) return;
    CopyForFfmpeg(source, [](std::string_view /*run*/) {});
    RequireStatedSamples(source, 100);
  });
  return Accepts([&] {
    AudioFile file(std::as_bytes(std::span(exact)), "audio", bytes.size() % 2 ? kChannelMean : 0);
    std::vector<float> samples(std::min<std::int64_t>(file.info().num_samples, 1 << 16));
    const std::int64_t count = std::ssize(samples);
    file.Read(0, count, samples.data());
    file.Read(count / 3, count / 2, samples.data());
    file.Read(file.info().num_samples - count / 9, count / 9, samples.data());
  });
}

bool Flac(std::string_view bytes) {
  constexpr int kSettingsSize = 4;
  if (bytes.size() < kSettingsSize) return false;
  const int block_size = static_cast<int>(BigEndian(bytes, 0, 2) % 1024) + 1;
  std::vector<std::int16_t> samples(block_size);
  const FlacJob job = {.size = static_cast<int>(bytes.size()) - kSettingsSize,
                       .block_size = block_size,
                       .bits = static_cast<int>(ByteAt(bytes, 2) % 13) + 4,
                       .channels = static_cast<FlacChannels>(ByteAt(bytes, 3) % 5),
                       .count = block_size,
                       .samples = samples.data()};
  std::vector<std::uint8_t> frame(job.size + kFlacPadding);
  std::ranges::copy(bytes.substr(kSettingsSize), frame.begin());
  std::vector<std::int32_t> work(cpu::FlacWorkSize(block_size));
  const bool well_formed = cpu::DecodeFlac({&job, 1}, frame.data(), work.data());
  if (job.channels != FlacChannels::kMono) return well_formed;

  cpu::SubframeDecoder alone;
  const bool begins =
      alone.Start({frame.data(), 0, 8 * job.size}, job.bits, block_size, work.data());
  if (begins) alone.DecodeTo(block_size);
  const int shift = alone.wasted_bits + 16 - job.bits;
  const auto same = [&](int in_lane, int by_itself) { return in_lane == by_itself << shift; };
  if (well_formed != (begins && (alone.residuals.in.position + 7) / 8 == job.size) ||
      (well_formed && !std::equal(samples.begin(), samples.end(), work.begin(), same))) {
    throw std::logic_error("a lane and the scalar code disagree");
  }
  return well_formed;
}

bool Lists(std::string_view bytes) {
  if (MayEscape(bytes)) return false;
  const test::TempFolder folder;
  folder.Write("a.wav", TinyWav());
  folder.Write("w.ark", "u1 " + TinyWav());
  std::istringstream parts{std::string(bytes)};
  std::string list;
  std::getline(parts, list, '\f');
  for (const char* name : {"segments", "text", "utt2spk", "utt2dur"}) {
    std::string table;
    if (std::getline(parts, table, '\f') && !table.empty()) folder.Write(name, table);
  }
  const std::filesystem::path home = std::filesystem::current_path();
  std::filesystem::current_path(folder.root());
  const bool by_name = ReadsAsCorpus(folder.Write("wav.scp", list), folder);
  const bool by_content = ReadsAsCorpus(folder.Write("list", list), folder);
  std::filesystem::current_path(home);
  return by_name || by_content;
}

bool Settings(std::string_view bytes) {
  static const test::TempFolder folder;
  const std::string path = folder.Write("settings", bytes);
  const auto set_each_line = [&] {
    Config config;
    std::istringstream lines{std::string(bytes)};
    for (std::string key, value; std::getline(lines, key, '=') && std::getline(lines, value);) {
      config.Set(key, value);
    }
    config.Validate();
  };
  const bool yaml = Accepts([&] { Config::FromFile(path).Validate(); });
  const bool flags = bytes.find('=') != std::string_view::npos && Accepts(set_each_line);
  const bool cmvn = Accepts([&] { ReadCmvnFile(path); });
  const bool state = Accepts([&] { ReadState(bytes); });
  return yaml || flags || cmvn || state;
}

bool Shard(std::string_view bytes) {
  if (StartsLikeLmdb(bytes)) {  // LMDB's own library trusts its files, so this is ours alone.
    ByteSource file(std::as_bytes(std::span(bytes)), "lmdb");
    return HoldsAllLivePages(file, /*page_bytes=*/512, /*transaction=*/0);
  }
  const test::TempFolder folder;
  const std::string path = folder.Write("a.tar", bytes);
  const bool scanned = ReadsAsCorpus(path, folder);
  return scanned && ReadsAsCorpus(path, folder);  // This time from the cache.
}

}  // namespace wavefeed::fuzz
