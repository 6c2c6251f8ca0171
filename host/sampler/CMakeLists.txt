target_sources(wavefeed_core PRIVATE
  buckets.cc
  epoch_plan.cc
  epoch_plan_buckets.cc
  packing.cc
  rank_batches.cc
  rank_partition.cc
  rank_rows.cc
  sampler.cc
  selection.cc
)
