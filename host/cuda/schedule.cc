#include "host/cuda/schedule.h"

#include <algorithm>
#include <utility>

namespace wavefeed::cuda {

void LaunchResample(const ResampleTables& steps, const LaunchContext& context) {
  for (const JobTable<ResampleJob>& step : steps) {
    if (step.empty()) continue;
    Resample(step.In(context.spaces), context.filters, context.spaces, context.stream);
  }
}

Schedule::Schedule(const Chain& prepared) : chain(prepared) {
#define WAVEFEED_ADD(Name) launchers_.push_back(New##Name##Launcher(*this));
  WAVEFEED_STAGES(WAVEFEED_ADD)
#undef WAVEFEED_ADD
}

void Schedule::Build(std::span<const StagedUtterance> utterances, const FilterOffset& filter_offset,
                     bool overwrites_samples) {
  for (AnyTable* table : tables) table->Clear();
  scratch_floats_ = 0;
  gaps_.clear();
  batch_overwrites_samples = overwrites_samples;
  filter_offset_ = &filter_offset;
  upload_start_ = utterances.front().plan.speech.offset;
  caller_base_ = nullptr;
  for (const StagedUtterance& utterance : utterances) {
    const auto* borrowed = static_cast<const std::byte*>(utterance.plan.speech.borrowed);
    if (borrowed == nullptr) continue;
    caller_base_ = caller_base_ ? std::min(caller_base_, borrowed, std::less()) : borrowed;
  }
  for (const auto& launcher : launchers_) launcher->Begin();
  for (const StagedUtterance& utterance : utterances) {
    Values values;
    for (const auto& launcher : launchers_) launcher->Add(utterance.plan, values);
  }
}

void Schedule::Pack(StagedBatch& batch, std::size_t shift) {
  for (AnyTable* table : tables) table->offset = batch.Place(table->bytes().size());
  batch.Reserve();
  for (AnyTable* table : tables) {
    std::ranges::copy(table->bytes(), batch.At(table->offset));
    table->offset -= shift;
  }
}

void Schedule::Launch(const LaunchContext& context) const {
  if (const std::size_t count = flac_jobs_.size(); count > 0) {
    DecodeFlac({flac_jobs_.In(context.spaces), count}, context.spaces, context.malformed_flac,
               context.stream);
  }
  for (const auto& launcher : launchers_) launcher->Launch(context);
}

ScratchIndex Schedule::NewScratch(std::int64_t floats) {
  gaps_.push_back({scratch_floats_ + floats, ScratchSlice(floats) - floats});
  return std::exchange(scratch_floats_, scratch_floats_ + ScratchSlice(floats));
}

Signal Schedule::Load(const SignalPlan& plan) {
  const std::int64_t offset = plan.borrowed
                                  ? static_cast<const std::byte*>(plan.borrowed) - caller_base_
                                  : static_cast<std::int64_t>(plan.offset - upload_start_);
  if (!plan.flac.empty()) return Resample(plan, LoadFlac(plan, offset), loads);
  const Space space = plan.borrowed ? Space::kCaller : Space::kUpload;
  return Resample(plan, {offset, plan.count, plan.count, plan.type, space}, loads);
}

Signal Schedule::LoadFlac(const SignalPlan& plan, std::int64_t upload_offset) {
  // The samples start as far into their slice as aligns the first block, and so the later ones.
  const auto sample_size = static_cast<std::int64_t>(SizeOf(plan.type));
  const std::int64_t start =
      NewScratch(FlacScratchFloats(plan.bytes())) * std::int64_t{sizeof(float)} +
      plan.flac.jobs.front().first * sample_size % kFlacBlockAlignment;
  for (std::int64_t at = start; const FlacJob& job : plan.flac.jobs) {
    flac_jobs_.items.push_back({job, upload_offset, at, plan.flac.mark});
    at += job.count * sample_size;
  }
  return {start, plan.count, plan.count, plan.type, Space::kScratch};
}

Signal Schedule::Resample(const SignalPlan& plan, Signal input, ResampleTables& steps) {
  for (int i = 0; i < plan.num_steps; ++i) {
    const auto& [filter, piece] = plan.all_steps[i];
    const ScratchIndex output = NewScratch(piece.output_count);
    steps[i].Add({filter->shape, (*filter_offset_)(filter), piece, input, output});
    input = InScratch(output, piece.output_count);
  }
  input.length = plan.length;
  return input;
}

}  // namespace wavefeed::cuda
