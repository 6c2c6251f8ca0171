#pragma once

#include <cstddef>

#include "wavefeed/corpus.h"

namespace wavefeed::cli {

/// The utterances [begin, end) that one rank extracts. The ranks' shares follow one another.
struct Share {
  Share(const Corpus& corpus, const CorpusOptions& options)
      : rank(options.rank),
        is_alone(options.world_size == 1),
        begin(corpus.size() * rank / options.world_size),
        end(corpus.size() * (rank + 1) / options.world_size) {}

  std::size_t size() const { return end - begin; }

  int rank;
  bool is_alone;  ///< There is no other rank.
  std::size_t begin;
  std::size_t end;
};

}  // namespace wavefeed::cli
