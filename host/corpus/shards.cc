#include "host/corpus/shards.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "host/corpus/read_each.h"
#include "host/corpus/shard_cache.h"
#include "host/util/notice.h"
#include "wavefeed/error.h"

namespace wavefeed {

void AddShards(const std::vector<std::string>& paths, const CorpusOptions& options, Index& index) {
  struct Found {
    ShardContents contents;
    FileStamp stamp;
    std::string problem;
  };
  std::vector<Found> found(paths.size());
  ShardCache cache(options.cache_folder);
  index.SetCacheFolder(options.cache_folder);
  // By the time that a rank reaches the next rank's start, that one has cached what follows it.
  const std::size_t start = paths.size() * options.rank / options.world_size;
  const auto shard_at = [&](std::size_t turn) { return (start + turn) % paths.size(); };
  const auto name = [&](std::size_t turn) { return paths[shard_at(turn)]; };
  const auto read = [&](std::size_t turn) {
    const std::size_t i = shard_at(turn);
    try {
      const OpenFile file(paths[i]);
      found[i].stamp = file.stamp();
      found[i].contents =
          options.index_beside_shards ? IndexBeside(paths[i], file) : cache.Get(paths[i], file);
      if (!found[i].contents.problem.empty()) {
        found[i].problem = fmt::format("{}: {}", paths[i], found[i].contents.problem);
      }
    } catch (const DataError& error) {
      found[i].problem = error.what();
    }
  };
  ReadEach({"indexing shards", paths.size(), name, read}, options);

  const auto has_doubt = [](const Found& shard) { return !shard.contents.doubt.empty(); };
  if (const auto first = std::ranges::find_if(found, has_doubt); first != found.end()) {
    Notice(fmt::format("some utterances have no text in {} of {} shards, such as {}: {}",
                       std::ranges::count_if(found, has_doubt), found.size(),
                       paths[first - found.begin()], first->contents.doubt));
  }
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const Found shard = std::move(found[i]);  // Freed as the index grows.
    AddMembers(shard.contents, index.AddShard(paths[i], shard.stamp.bytes, shard.stamp.times),
               index);
    if (shard.problem.empty()) continue;
    Notice(shard.problem);
    index.AddShardProblem(shard.problem);
  }
}

}  // namespace wavefeed
