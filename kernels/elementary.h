// Logarithms and exponentials with no branches, so that loops over them vectorise. The logarithms
// take normal positive numbers, and keep their relative accuracy where the ratio is near one.
#pragma once
#include "portable.h"

constexpr double LOG_2 = 0.6931471805599453;

template <class To, class From>
INLINE To same_bits(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

template <class T>
INLINE T polynomial(T, double constant) { return T(constant); }

template <class T, class... Higher>
INLINE T polynomial(T x, double constant, Higher... higher) {
  return T(constant) + x * polynomial(x, higher...);
}

// Good to 2e-7, for |x| < 126. A GPU has an instruction for it, and libm's does not vectorise.
INLINE float exp2_f(float x) {
#ifdef __CUDA_ARCH__
  return exp2f(x);
#else
  constexpr float ROUNDER = 12582912.0f;  // adding 1.5 * 2^23 leaves an integer in the low bits
  float rounded = x + ROUNDER, r = x - (rounded - ROUNDER);
  float power =
      polynomial(r, 1, 0.693146978, 0.24022242, 0.0555073376, 0.00967151798, 0.00132647423);
  return same_bits<float>(same_bits<u32>(power) + (same_bits<u32>(rounded) << 23));
#endif
}

INLINE float exp_f(float x) { return exp2_f(x * float(1 / LOG_2)); }  // for |x| < 87

// Good to 1e-13, within float32's range. A GPU's own would call a subroutine.
INLINE double square_root(double x) {
  float guess = sqrtf(float(x));
  return guess + (x - square(double(guess))) * quotient(0.5f, guess);
}

// Good to 2e-7.
INLINE float log_ratio_f(float top, float bottom) {
  int bits = same_bits<int>(bottom), octaves = (same_bits<int>(top) - bits + 0x400000) >> 23;
  float near = same_bits<float>(bits + octaves * 0x800000);  // within a factor 1.5 of `top`
  float s = quotient(top - near, top + near);
  return float(octaves) * float(LOG_2) + s * polynomial(s * s, 2, 2 / 3.0, 2 / 5.0, 2 / 7.0);
}

// Good to 1e-12. AVX2 can neither shift nor convert signed 64-bit integers, hence the bias.
INLINE double log_ratio_d(double top, double bottom) {
  constexpr u64 BIAS = u64(1) << 63, OCTAVE = u64(1) << 52;
  u64 bits = same_bits<u64>(bottom);
  u64 biased = (same_bits<u64>(top) - bits + (BIAS + OCTAVE / 2)) / OCTAVE;
  double octaves = same_bits<double>(biased | same_bits<u64>(0x1p52)) - (0x1p52 + BIAS / OCTAVE);
  double near = same_bits<double>(bits + biased * OCTAVE - BIAS);
  double s = quotient(top - near, top + near);
  double s2 = s * s, s4 = s2 * s2;
  double series = polynomial(s4, 2, 2 / 5.0, 2 / 9.0, 2 / 13.0) +
                  s2 * polynomial(s4, 2 / 3.0, 2 / 7.0, 2 / 11.0, 2 / 15.0);
  return octaves * LOG_2 + s * series;
}

INLINE float log_f(float x) { return log_ratio_f(x, 1); }
INLINE double log_d(double x) { return log_ratio_d(x, 1); }

// Good only to 4e-7 absolutely, which a GPU does in one instruction.
INLINE float rough_log_f(float x) {
#ifdef __CUDA_ARCH__
  return __logf(x);
#else
  return log_f(x);
#endif
}
