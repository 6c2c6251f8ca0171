#pragma once

#include "tests/support/containers.h"
#include "tests/tools/command_fixture.h"
#include "wavefeed/corpus.h"

namespace wavefeed::test {

inline const std::string kCommand = "'" WAVEFEED_COMMAND "' ";

class PackTest : public CommandTest {
 protected:
  using Samples = std::vector<std::int16_t>;
  using Strings = std::vector<std::string>;

  // `before` is for the shell: variables, or commands that end in a semicolon.
  int Pack(const std::string& arguments, const std::string& before = "") {
    return Shell(before + kCommand + "pack --cache-folder cache " + arguments + "; exit $?");
  }

  Corpus Open(std::string_view input = "out/shards.list") {
    CorpusOptions options;
    options.cache_folder = folder_.root() + "/cache";
    return Corpus({folder_.Path(input)}, options);
  }

  bool Exists(std::string_view name) {
    return std::filesystem::exists(std::filesystem::path(folder_.root()) / name);
  }

  // How often the last command's output has these words.
  int Count(std::string_view words) const {
    int count = 0;
    for (auto at = log_.find(words); at != std::string::npos; at = log_.find(words, at + 1))
      ++count;
    return count;
  }

  static Strings Keys(const Corpus& corpus) {
    Strings keys;
    for (std::size_t i = 0; i < corpus.size(); ++i) keys.emplace_back(corpus.key(i));
    return keys;
  }

  static std::size_t Find(const Corpus& corpus, std::string_view key) {
    const Strings keys = Keys(corpus);
    return std::ranges::find(keys, key) - keys.begin();
  }

  static Samples SamplesOf(const Corpus& corpus, std::string_view key, int channel = 0) {
    return std::get<Samples>(corpus.Read(Find(corpus, key), channel).samples);
  }

  static Samples Interleaved(const Samples& left, const Samples& right) {
    Samples frames;
    for (std::size_t i = 0; i < left.size(); ++i) frames.insert(frames.end(), {left[i], right[i]});
    return frames;
  }

  static Samples Slice(const Samples& samples, int first, int end) {
    return {samples.begin() + first, samples.begin() + end};
  }
};

}  // namespace wavefeed::test
