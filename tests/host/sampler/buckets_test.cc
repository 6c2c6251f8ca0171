// Duration buckets, and the quadratic cost.
#include "host/sampler/buckets.h"

#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "tests/host/sampler/epochs.h"
#include "tests/support/messages.h"

namespace wavefeed::test {
namespace {

LoaderOptions Bucketed(int buckets, int max_frames, int world_size) {
  LoaderOptions options = Batching(0, max_frames, world_size);
  options.buckets = buckets;
  return options;
}

Ints TimesOfEachRow(const std::vector<Steps>& ranks, std::size_t rows) {
  Ints times(rows);
  std::set<std::pair<std::uint32_t, std::uint32_t>> seen;
  for (const Steps& steps : ranks) {
    for (const BatchRows& batch : steps) {
      EXPECT_FALSE(batch.empty());
      for (const BatchRow& batch_row : batch) {
        ++times[batch_row.row];
        EXPECT_TRUE(seen.emplace(batch_row.row, batch_row.repeat).second) << "the same draws twice";
      }
    }
  }
  return times;
}

TEST(Buckets, BoundsSplitTheDurationEqually) {
  EXPECT_EQ(EqualBucketBounds({1, 1, 1, 1, 2, 2, 4}, 3), (Ints{2, 4}));
  EXPECT_EQ(EqualBucketBounds({5, 5, 5}, 3), Ints{});
  EXPECT_EQ(EqualBucketBounds({1, 2, 3}, 1), Ints{});
}

TEST(Buckets, AnyCorpusComesWholeInEqualStepsWithinTheBudget) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) {
    return low + static_cast<int>(random() % (high - low + 1));
  };
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    Ints lengths = VariedLengths(trial % 3 == 0 ? draw(1, 12) : draw(13, 1500));
    if (trial % 4 == 0) std::ranges::sort(lengths);
    LoaderOptions options = Bucketed(draw(1, 40), draw(500, 5000), draw(1, 9));
    options.batch_size = draw(0, 1) * draw(1, 30);
    options.quadratic_frames = draw(0, 1) * draw(100, 2000);
    options.shuffle = draw(0, 3) > 0;
    const bool eval = trial % 5 == 0;
    const auto ranks = RunWorld(MakeIndex(lengths, draw(0, 1) * 50), options, {.eval = eval});

    const Ints times = TimesOfEachRow(ranks, lengths.size());
    EXPECT_GE(std::ranges::min(times), 1);
    EXPECT_LT(std::reduce(times.begin(), times.end()) - std::ssize(lengths),
              eval ? 1 : options.world_size);
    for (const Steps& steps : ranks) {
      EXPECT_TRUE(eval || steps.size() == ranks[0].size());
      for (const BatchRows& batch : steps) {
        const int longest = Longest(batch), q = options.quadratic_frames;
        const int cost = longest + (q > 0 ? longest * longest / q : 0);
        EXPECT_TRUE(batch.size() == 1 || cost * std::ssize(batch) <= options.max_frames);
        EXPECT_TRUE(options.batch_size == 0 || std::ssize(batch) <= options.batch_size);
      }
    }
  }
}

TEST(Buckets, RanksTakeOneBucketAtAStepEvenFromShardsSortedByLength) {
  Ints lengths = VariedLengths(20000);
  std::ranges::sort(lengths);
  LoaderOptions options = Batching(0, 0, 4);
  options.bucket_frames = {100, 200, 300};
  options.bucket_batch_sizes = {40, 20, 10, 5};
  options.drop_last = true;
  const auto ranks = RunWorld(MakeIndex(lengths, 1000), options);
  for (std::size_t step = 0; step < ranks[0].size(); ++step) {
    const int bucket = std::min(ranks[0][step][0].frames / 100, 3);
    for (const Steps& steps : ranks) {
      ASSERT_EQ(steps[step].size(), options.bucket_batch_sizes[bucket]);
      for (const BatchRow& each : steps[step]) ASSERT_EQ(std::min(each.frames / 100, 3), bucket);
    }
  }
  const Ints times = TimesOfEachRow(ranks, lengths.size());
  const auto left_out = static_cast<double>(std::ranges::count(times, 0));
  EXPECT_LT(left_out, 4 * (40 + 20 + 10 + 5));
  EXPECT_EQ(EpochPlan(Sampler(MakeIndex(lengths, 1000), options, {}), 0).left_out(),
            left_out / 20000);
}

TEST(Buckets, BatchesAreFullAndPadLittleAndRanksKeepToTheirShards) {
  const auto ranks = RunWorld(MakeIndex(VariedLengths(64000), 1000), Bucketed(30, 5000, 4));
  double frames = 0, padded = 0;
  std::vector<Ints> readers(64, Ints(4));
  for (int rank = 0; rank < 4; ++rank) {
    for (const BatchRows& batch : ranks[rank]) {
      padded += Padded(batch);
      for (const BatchRow& batch_row : batch) {
        frames += batch_row.frames;
        ++readers[batch_row.row / 1000][rank];
      }
    }
  }
  // A bucket at length x is 3333 / x wide. Padding every row to its bucket's top would add half of
  // that, which comes to ln(450 / 50) / 60 of the frames.
  EXPECT_LT(padded / frames, 1 + std::log(9) / 60);
  EXPECT_GT(padded / (4 * 5000.0 * ranks[0].size()), 0.93);
  int by_main_reader = 0;
  for (const Ints& shard : readers) by_main_reader += std::ranges::max(shard);
  EXPECT_GT(by_main_reader, 0.95 * 64000);
}

TEST(Buckets, ShortEpochsHaveTheirStepsAndStillReachARareLength) {
  Ints lengths(4000, 100);
  std::fill_n(lengths.begin(), 80, 900);
  const Index index = MakeIndex(lengths);
  LoaderOptions options = Batching(0, 2000, 2);
  options.bucket_frames = {500};
  options.steps_per_epoch = 10;
  double rare = 0, all = 0;
  for (int epoch = 0; epoch < 100; ++epoch) {
    for (const Steps& steps : RunWorld(index, options, {}, epoch)) {
      ASSERT_EQ(steps.size(), 10);
      for (const int row : RowsOf(steps)) rare += row < 80 ? 1 : 0;
      all += static_cast<double>(RowsOf(steps).size());
    }
  }
  EXPECT_NEAR(rare / all, 0.02, 0.004);
}

TEST(Buckets, AReplacementIsNoLongerThanItsBatch) {
  const Index index = MakeIndex(VariedLengths(5000), 200);
  const Sampler sampler(index, Bucketed(10, 3000, 2), {});
  EpochPlan plan(sampler, 0);
  BatchRows batch;
  for (std::int64_t step = 0; step < plan.steps(); ++step) {
    plan.Batch(step, batch);
    EXPECT_LT(plan.WindowOf(step), plan.windows());
    EXPECT_LE(plan.Replacement(step, batch, 0, 0).frames, Longest(batch));
  }
}

TEST(Buckets, TheQuadraticCostAlsoHoldsWithoutThem) {
  LoaderOptions options = Batching(0, 3000);
  options.quadratic_frames = 200;
  const Steps steps = RunWorld(MakeIndex(Ints(100, 100)), options)[0];
  EXPECT_EQ(steps.size(), 5);  // A row costs 100 + 100 * 100 / 200.
}

TEST(Buckets, EachSettingChangesTheFingerprint) {
  const Index index = MakeIndex(VariedLengths(100));
  std::vector<LoaderOptions> all(6, Batching(0, 3000));
  all[1].buckets = 3;
  all[2].buckets = 4;
  all[3].quadratic_frames = 100;
  all[4].bucket_frames = all[5].bucket_frames = {200};
  all[5].bucket_batch_sizes = {3, 2};
  std::set<std::uint32_t> whole, settings;
  for (const LoaderOptions& options : all) {
    whole.insert(Sampler(index, options, {}).Fingerprint());
    settings.insert(Sampler(index, options, {}).SettingsFingerprint());
  }
  EXPECT_EQ(whole.size(), all.size());
  EXPECT_EQ(settings.size(), all.size());
}

TEST(Buckets, SettingsThatDoNotFitTogetherAreNamed) {
  const auto refused = [](void (*change)(LoaderOptions&), std::string_view word) {
    LoaderOptions options = Batching(8);
    options.bucket_frames = {100, 200};
    change(options);
    return Fails<ConfigError>([&] { Validate(options); }, {word});
  };
  EXPECT_TRUE(refused([](LoaderOptions& o) { o.buckets = 3; }, "not both"));
  EXPECT_TRUE(refused([](LoaderOptions& o) { o.bucket_frames = {5, 5}; }, "bucket_frames"));
  EXPECT_TRUE(refused([](LoaderOptions& o) { o.bucket_batch_sizes = {1, 1}; }, "must have 3"));
  EXPECT_TRUE(refused([](LoaderOptions& o) { o.bucket_batch_sizes = {1, 0, 1}; }, "is 0"));
  EXPECT_TRUE(refused([](LoaderOptions& o) { o.bucket_batch_sizes = {2, 3, 1}; }, "from 1 to 2"));
  EXPECT_TRUE(refused([](LoaderOptions& o) { o.sort_window = 9; }, "sort_window"));
  EXPECT_TRUE(refused([](LoaderOptions& o) { o.quadratic_frames = 9; }, "needs max_frames"));
  EXPECT_TRUE(
      refused([](LoaderOptions& o) { o.steps_per_epoch = 9, o.shuffle = false; }, "shuffle"));
}

}  // namespace
}  // namespace wavefeed::test
