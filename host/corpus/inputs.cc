#include "host/corpus/inputs.h"

#include <fmt/format.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <utility>

#include "host/audio/find_audio_files.h"
#include "host/corpus/container_files.h"
#include "host/corpus/distinct_keys.h"
#include "host/corpus/json_list.h"
#include "host/corpus/kaldi_list.h"
#include "host/corpus/list_fields.h"
#include "host/corpus/lmdb.h"
#include "host/corpus/lmdb_pages.h"
#include "host/corpus/shards.h"
#include "wavefeed/audio.h"
#include "wavefeed/error.h"

namespace wavefeed {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxNesting = 4;  // Of lists within lists. It also ends a cycle.

bool Exists(const fs::path& path) {
  std::error_code unreadable;
  return fs::exists(path, unreadable);
}

bool IsFolder(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable);
}

bool IsNamedLikeShard(const fs::path& path) {
  return path.extension() == ".tar" || path.extension() == ".tgz" ||
         path.stem().extension() == ".tar";
}

bool OpensJsonArray(std::string_view line) {
  return line == "[" || (line.starts_with('[') && Trim(line.substr(1)).starts_with('{'));
}

// Whether a list's lines are `key path` rather than paths alone, which may have spaces too.
bool HasKeys(const LineReader& list) {
  const std::string_view line = list.line();
  const auto [first, rest] = SplitWord(line);
  const fs::path name = fs::path(list.path()).filename();
  if (name == "wav.scp" || name == "wav.scp.gz") return true;
  if (rest.empty() || IsNamedLikeShard(line) || line.starts_with('"')) return false;
  if (rest.starts_with('/') || rest.ends_with('|') || name.extension() == ".scp") return true;
  return !first.starts_with('/') && !Exists(ListPaths(list).Resolve(line));
}

class Inputs {
 public:
  explicit Inputs(const CorpusOptions& options) : options_(options) {}

  void AddInput(const std::string& input) {
    const std::optional<std::string> scp = Exists(input) ? std::nullopt : PathInSpecifier(input);
    if (const auto cause = WhyNotAFile(scp.value_or(input))) throw ConfigError(*cause);
    if (!scp) return Add(input, 0);
    if (LineReader list(*scp); list.Next()) AddKaldiList(list, index(), notices_);
  }

  // Shards that come one after another wait here, to be indexed together.
  Index& index() {
    if (!shards_.empty()) AddShards(std::exchange(shards_, {}), options_, index_);
    return index_;
  }

  const ListNotices& notices() const { return notices_; }

 private:
  void Add(const std::string& path, int depth) {
    // The name comes first, so that a list of a million files costs no system call.
    const bool is_audio = HasAudioExtension(path);
    if ((depth == 0 || !is_audio) && IsFolder(path)) {
      AddFolder(path, depth);
    } else if (is_audio) {
      AddFile(path, Stem(path));
    } else if (IsNamedLikeShard(path)) {
      shards_.push_back(path);
    } else if (path.ends_with(".mdb")) {
      AddLmdb(path);
    } else {
      AddByContent(path, depth);
    }
  }

  void AddFile(const std::string& path, std::string_view key) {
    Row row;
    row.key = key;
    row.path = path;
    index().Add(row, {.key_is_file_name = true});
  }

  void AddFolder(const fs::path& folder, int depth) {
    if (Exists(folder / "data.mdb")) return AddLmdb(folder);
    for (const char* name : {"wav.scp", "wav.scp.gz"}) {
      if (Exists(folder / name)) return AddByContent(folder / name, depth);
    }
    const std::vector<std::string> paths = FindAudioFiles(folder);
    if (paths.empty()) throw ConfigError(folder.native() + ": the folder holds no audio files");
    for (const std::string& path : paths) {
      AddFile(path, fs::path(path).lexically_relative(folder).replace_extension().native());
    }
  }

  void AddLmdb(const std::string& path) {
    const auto lmdb = std::make_shared<const Lmdb>(path);
    Row row;
    row.storage = Storage::kLmdb;
    row.container = index().AddLmdb(lmdb);
    for (const Lmdb::Entry& entry : lmdb->entries()) {
      row.key = entry.key;
      index_.Add(row);
      ++row.offset;
    }
  }

  void AddByContent(const std::string& path, int depth) {
    LineReader list(path);
    const std::string_view head = list.head().substr(0, 512);
    // No text has two NULs in a row, not even in UTF-16, and binary headers do.
    if (head.find(std::string_view("\0\0", 2)) != std::string_view::npos) {
      if (head.find("ustar", 257) == 257) return shards_.push_back(path);
      if (StartsLikeLmdb(head)) return AddLmdb(path);
      return AddFile(path, Stem(path));
    }
    if (!list.Next()) return;
    if (OpensJsonArray(list.line())) {
      list.Fail("this is a JSON array; write one object a line instead, as jq -c '.[]' does");
    }
    if (list.line().starts_with('{') || path.ends_with(".jsonl") || path.ends_with(".json")) {
      return AddJsonList(list, index(), notices_);
    }
    if (HasKeys(list)) return AddKaldiList(list, index(), notices_);
    AddPaths(list, depth);
  }

  void AddPaths(LineReader& list, int depth) {
    if (depth == kMaxNesting) list.Fail(fmt::format("lists nest over {} deep", kMaxNesting));
    ListPaths paths(list);
    do {
      const std::string path = paths.Resolve(list.line());
      try {
        Add(path, depth + 1);
      } catch (const ConfigError& error) {
        list.Fail(error.what());
      }
    } while (list.Next());
  }

  const CorpusOptions& options_;
  Index index_;
  std::vector<std::string> shards_;
  ListNotices notices_;
};

}  // namespace

Index ReadIndex(const std::vector<std::string>& inputs, const CorpusOptions& options,
                SameNames same_names) {
  if (options.threads < 1 || options.rank < 0 || options.rank >= options.world_size) {
    throw ConfigError(
        fmt::format("threads ({}) must be positive, and rank ({}) from 0 to below world_size ({})",
                    options.threads, options.rank, options.world_size));
  }
  Inputs all(options);
  for (const std::string& input : inputs) all.AddInput(input);
  Index index = std::move(all.index());
  index.SetInputs(inputs);
  all.notices().Report();
  if (index.size() == 0) {
    const std::vector<std::string>& problems = index.shard_problems();
    throw ConfigError(fmt::format("there is no audio in {:.400}{}",
                                  fmt::to_string(fmt::join(inputs, ", ")),
                                  problems.empty() ? "" : "; " + problems.front()));
  }
  NoteArkStates(index, options);
  if (same_names == SameNames::kTellApart) MakeKeysDistinct(index);
  return index;
}

}  // namespace wavefeed
