#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "host/loader/audit.h"
#include "host/loader/plan_row.h"
#include "host/loader/source.h"

namespace wavefeed {

/// Draws from a bank, and how many of them could not be read.
struct BankTally {
  std::int64_t drawn = 0;
  std::int64_t lost = 0;

  void Add(bool was_read) {
    ++drawn;
    lost += was_read ? 0 : 1;
  }
};

/// The bad rows and bank entries that were met while reading one step.
struct BadRowTally {
  std::int64_t requested = 0;   ///< The number of rows that the sampler gave.
  std::vector<BadRow> skipped;  ///< The bad ones among them.
  std::vector<BadRow> bad_replacements;
  bool irreplaceable = false;  ///< Every replacement for one of them was bad as well.
  BankTally responses;
  BankTally noises;
};

/// Reports and counts what a loader skips, and stops it if that is too much. It sees the steps in
/// the order that they are consumed, so the step at which training stops does not depend on thread
/// timing.
class BadRows {
 public:
  /// It borrows `source`.
  explicit BadRows(const Source& source);

  /// Throws DataError, with the reasons, if too much of the corpus or of a bank is bad, or if an
  /// eval pass can yield nothing. The step then does not count as read.
  void Add(const BadRowTally& tally, std::uint32_t epoch, bool last_step);

  /// Gives the totals since the last call in a notice, if anything was skipped.
  void EndEpoch(std::uint32_t epoch);

  /// Counts the distinct bad rows for each reason, and the damaged shards.
  std::map<std::string, std::int64_t> ByReason() const;

 private:
  /// What is counted afresh in each epoch.
  struct Epoch {
    std::int64_t requested = 0;
    std::map<Flaw, std::int64_t> skipped;
    std::set<std::uint32_t> damaged_rows;  // Skipped rows, except those that are too long.
    std::int64_t lost_responses = 0;
    std::int64_t lost_noises = 0;
  };

  void ReportOnce(const BadRow& bad);
  void Check(const BadRowTally& tally, std::uint32_t epoch, bool last_step);
  void CheckCorpus(const BadRowTally& tally, std::uint32_t epoch, bool last_step);
  void CheckRowsSeen(std::uint32_t epoch);
  void CheckBank(const Bank& bank, std::string_view option, const BankTally& tally, bool last_step,
                 AuditTrigger& saved_trigger);
  void RequireUsableRow(const BadRowTally& tally);
  Population RowsOf(std::uint32_t epoch) const;
  bool EnoughToStop(std::size_t bad) const;

  const Source& source_;
  const double max_share_;
  const double lost_share_;  // The share of the corpus in missing or truncated shards.
  std::int64_t requested_ = 0;
  std::uint64_t audits_ = 0;
  AuditTrigger corpus_trigger_{max_share_};
  AuditTrigger response_trigger_{max_share_};
  AuditTrigger noise_trigger_{max_share_};
  Epoch epoch_;
  std::unordered_set<std::uint32_t> reported_;
  std::map<Flaw, std::int64_t> distinct_;
  bool has_advised_ = false;  // A notice has given the command that packs the corpus.
};

}  // namespace wavefeed
