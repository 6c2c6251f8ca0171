#include "wavefeed/recording.h"

#include "host/audio/read_whole.h"
#include "host/corpus/corpus_impl.h"

namespace wavefeed {

Recording::Recording(const Corpus& corpus, std::size_t utterance, int channel)
    : impl_(
          new Impl{corpus, corpus.key(utterance), corpus.impl_->reader.Open(utterance, channel)}) {}

Recording::Recording(const Corpus& corpus, std::size_t utterance, int channel, int converted)
    : impl_(new Impl{corpus, corpus.key(utterance),
                     corpus.impl_->reader.OpenConverted(utterance, channel, converted)}) {}

Recording::Recording(Recording&&) noexcept = default;
Recording& Recording::operator=(Recording&&) noexcept = default;
Recording::~Recording() = default;

std::string_view Recording::key() const { return impl_->key; }
std::int64_t Recording::size() const { return impl_->audio.info().num_samples; }
int Recording::sample_rate() const { return impl_->audio.info().sample_rate; }

Audio Recording::Read() { return ReadWhole<RowAudio&>(impl_->audio, impl_->audio.name()); }

void Recording::MoveTo(std::size_t utterance) {
  impl_->key = impl_->corpus.key(utterance);
  impl_->audio.MoveTo(utterance);
}

}  // namespace wavefeed
