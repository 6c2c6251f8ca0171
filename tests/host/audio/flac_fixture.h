// What the tests of both FLAC decoders share: random streams, and a way to queue their frames.
#pragma once

#include <gtest/gtest.h>
#include <sndfile.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <span>

#include "host/audio/flac_frames.h"
#include "tests/host/audio/flac_encoder.h"
#include "tests/support/containers.h"

namespace wavefeed::test {

using Ints = std::vector<std::int32_t>;
using Shorts = std::vector<std::int16_t>;

/// A stream that our decoder must cover.
class Covered {
 public:
  explicit Covered(const std::string& bytes)
      : bytes_(std::as_bytes(std::span(bytes)), "a.flac"),
        info_(Required(ReadFlacInfo(bytes_))),
        frames_(Required(FlacFrames::Open(bytes_, info_))) {}

  int size() const { return static_cast<int>(info_.num_samples); }

  /// The result must outlive the queue's next flush.
  template <typename Sample = std::int16_t>
  std::vector<Sample> Queue(int first, int count, int channel, FlacQueue& queue) {
    std::vector<Sample> samples(count);
    frames_.Queue(first, count, channel, samples.data(), queue);
    return samples;
  }

  template <typename Sample = std::int16_t>
  std::vector<Sample> Read(int first, int count, int channel = 0) {
    FlacQueue queue;
    std::vector<Sample> samples(count);
    frames_.Queue(first, count, channel, samples.data(), queue);
    EXPECT_TRUE(queue.Finish());
    return samples;
  }

 private:
  template <typename Value>
  static Value Required(std::optional<Value> value) {
    if (!value) throw std::logic_error("our decoder does not cover the stream");
    return *std::move(value);
  }

  ByteSource bytes_;
  FlacInfo info_;
  FlacFrames frames_;
};

/// A piece of one channel, at full scale.
inline Shorts Piece(const Ints& samples, const FlacSettings& settings, int first, int count,
                    int channel = 0) {
  Shorts piece(count);
  for (int i = 0; i < count; ++i) {
    piece[i] = samples[(first + i) * settings.channels + channel] << (16 - settings.bits);
  }
  return piece;
}

/// The same of the mean of two channels.
inline std::vector<float> MeanPiece(const Ints& samples, const FlacSettings& settings, int first,
                                    int count) {
  std::vector<float> means;
  for (std::size_t i = first; std::ssize(means) < count; ++i) {
    means.push_back(std::ldexp(samples[2 * i] + samples[2 * i + 1], -settings.bits));
  }
  return means;
}

/// A mono file, through libsndfile.
inline Shorts DecodeWithLibFlac(const std::string& path) {
  SF_INFO info = {};
  SNDFILE* file = sf_open(path.c_str(), SFM_READ, &info);
  Shorts samples(info.frames);
  EXPECT_EQ(sf_readf_short(file, samples.data(), info.frames), info.frames);
  sf_close(file);
  return samples;
}

class FlacDraws {
 public:
  int Draw(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  int Pick(std::initializer_list<int> values) {
    return values.begin()[Draw(0, static_cast<int>(values.size()) - 1)];
  }

  FlacSettings DrawSettings() {
    FlacSettings settings = {.channels = Draw(1, 2),
                             .bits = Pick({16, 16, 16, 8, 12, Draw(4, 16)}),
                             .sample_rate = Pick({16000, 44100, 11000, 11025, 352800}),
                             .block_size = Pick({4096, 1152, 192, 256, Draw(16, 5000)}),
                             .max_order = Pick({0, 8, 12, 32}),
                             .precision = Pick({0, 0, Draw(5, 15)}),
                             .min_partition_order = Pick({0, 0, Draw(0, 8)}),
                             .max_partition_order = Draw(0, 15),
                             .mid_side = Draw(0, 3) > 0};
    settings.max_order = std::min(settings.max_order, settings.block_size);
    return settings;
  }

  /// Stretches that call for each kind of subframe: silence, tones that need long predictors, noise
  /// up to full scale, clicks that need long codes, clipping, and unused low bits.
  Ints DrawSignal(int count, const FlacSettings& settings) {
    const double top = (1 << (settings.bits - 1)) - 1;
    std::uniform_real_distribution<double> uniform(-1, 1);
    Ints samples;
    while (std::ssize(samples) < count * settings.channels) {
      const double tones = Pick({0, 1, 3, 20}) / 20.0, noise = Pick({0, 1, 10, 1000}) / 1000.0;
      const double step = std::numbers::pi * uniform(random_), likeness = Pick({-1, 0, 1, 1});
      const int partials = Pick({1, 3, 14}), clicks = Pick({0, 0, 1}), wasted = Pick({0, 0, 0, 2});
      for (int i = Draw(1, 2 * settings.block_size); i > 0; --i) {
        double value = noise * uniform(random_) + (Draw(0, 99) < clicks ? 1 : 0);
        for (int k = 1; k <= partials; ++k) value += tones * std::sin(k * step * i);
        for (int channel = 0; channel < settings.channels; ++channel) {
          if (channel == 1) value = likeness * value + noise * uniform(random_) / 4;
          const auto sample = static_cast<int>(std::clamp(value * top, -top - 1, top));
          samples.push_back(sample >> wasted << wasted);
        }
      }
    }
    samples.resize(static_cast<std::size_t>(count) * settings.channels);
    return samples;
  }

  /// A subframe of 96 samples, which go to `expected`. The reference encoder writes no escapes, and
  /// no parameters of five bits at this depth.
  std::string DrawEscapes(Shorts& expected) {
    std::string bits;
    const auto put = [&](int value, int width) {
      while (width-- > 0) bits += (value >> width & 1) != 0 ? '1' : '0';
    };
    put(8 << 1, 8);  // The fixed predictor of order 0, so the residuals are the samples.
    put(1, 2);       // Parameters of five bits.
    put(2, 4);       // Four partitions.
    for (const int escaped_width : {11, 0, 16}) {
      put(31, 5);
      put(escaped_width, 5);
      for (int i = 0; i < 24; ++i) {
        expected.push_back(escaped_width == 0 ? 0 : Draw(-1024, 1023));
        put(expected.back(), escaped_width);
      }
    }
    put(15, 5);
    for (int i = 0; i < 24; ++i) {
      expected.push_back(Draw(0, 16383));
      put(1 << 15 | 2 * expected.back(), 16);
    }
    std::string frame((bits.size() + 7) / 8, '\0');
    for (std::size_t i = 0; i < bits.size(); ++i) frame[i / 8] |= (bits[i] - '0') << (7 - i % 8);
    return frame;
  }

  /// The stream with a few bytes of one frame changed, under a CRC that holds.
  std::string Garble(const FlacStream& stream, std::size_t number) {
    std::string bytes = stream.bytes;
    const int begin = stream.frame_offsets[number], crc = stream.frame_offsets[number + 1] - 2;
    for (int n = Draw(1, 4); n > 0; --n) bytes[Draw(begin + 6, crc - 1)] = Pick({0, Draw(0, 255)});
    bytes.replace(crc, 2, FlacCrc(bytes.substr(begin, crc - begin)));
    return bytes;
  }

 private:
  std::mt19937 random_{1};
};

}  // namespace wavefeed::test
