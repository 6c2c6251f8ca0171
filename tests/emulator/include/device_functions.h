// Stands in for what nvcc gives device code: qualifiers, indices, barriers and intrinsics.
#pragma once

#include <math.h>
#include <vector_types.h>

#include <bit>
#include <cstdint>
#include <type_traits>

#include "tests/emulator/collectives.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.

#define __host__
#define __device__
#define __forceinline__ inline

// Those of the thread that is running.
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

void __syncthreads(wavefeed::emulator::Site site = wavefeed::emulator::Site::current());
void __syncwarp(unsigned mask = ~0U,
                wavefeed::emulator::Site site = wavefeed::emulator::Site::current());

template <typename T>
T __shfl_sync(unsigned mask, T value, int lane, int width = 32,
              wavefeed::emulator::Site site = wavefeed::emulator::Site::current()) {
  return wavefeed::emulator::Shuffle(wavefeed::emulator::Source::kLane, mask, value, lane, width,
                                     site);
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lane_mask, int width = 32,
                  wavefeed::emulator::Site site = wavefeed::emulator::Site::current()) {
  return wavefeed::emulator::Shuffle(wavefeed::emulator::Source::kXor, mask, value, lane_mask,
                                     width, site);
}

template <typename T>
T __ldg(const T* pointer) {
  return *pointer;
}

inline int atomicOr(int* address, int bits) {
  return __atomic_fetch_or(address, bits, __ATOMIC_RELAXED);
}

inline int atomicExch(int* address, int value) {
  return __atomic_exchange_n(address, value, __ATOMIC_RELAXED);
}

/// Each hexadecimal digit of `selector` picks one of the eight bytes of y and x.
inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
  const std::uint64_t bytes = std::uint64_t{y} << 32 | x;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return (std::uint64_t{high} << 32 | low) << (shift & 31) >> 32;
}

inline unsigned __umulhi(unsigned a, unsigned b) { return (std::uint64_t{a} * b) >> 32; }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __fsqrt_rn(float x) { return sqrtf(x); }

// Each result is too high by the worst error that the CUDA Programming Guide allows.
extern "C" {
float __logf(float x) noexcept;
float __log2f(float x) noexcept;
void __sincosf(float x, float* sinx, float* cosx) noexcept;
float rsqrtf(float x) noexcept;
}

// NOLINTEND(bugprone-reserved-identifier)

template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
T min(T a, T b) {
  return b < a ? b : a;
}

template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
T max(T a, T b) {
  return a < b ? b : a;
}

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
