// Counter-based random numbers: a draw depends on where it is used, never on what ran before.
#pragma once
#include "portable.h"

struct Words { u32 a, b, c, d; };

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
INLINE Words philox(Words counter, u64 key) {
  u32 key_low = u32(key), key_high = u32(key >> 32);
  for (int round = 0; round < 10; ++round) {
    u64 left = u64(0xD2511F53u) * counter.a, right = u64(0xCD9E8D57u) * counter.c;
    counter = {u32(right >> 32) ^ counter.b ^ key_low, u32(right),
               u32(left >> 32) ^ counter.d ^ key_high, u32(left)};
    key_low += 0x9E3779B9u;
    key_high += 0xBB67AE85u;
  }
  return counter;
}

// Neither 0 nor 1 can occur.
INLINE double uniform(u32 word) { return (word + 0.5) * 0x1p-32; }
INLINE float uniform_f(u32 word) { return (int(word >> 9) + 0.5f) * 0x1p-23f; }

// As many numbers as one rejection sampler happens to need, without disturbing any other.
struct Stream {
  u64 key;
  Words counter;

  INLINE Words next() {
    Words words = philox(counter, key);
    ++counter.a;
    return words;
  }
};

enum Purpose : u32 { SWAPS, PAIR_MOVES, SMALL_BINOMIALS, LARGE_BINOMIALS, STICKS, COMPONENTS };

// The randomness of one iteration of one chain.
struct Dice {
  u64 key;
  u32 chain, iteration;

  INLINE Stream stream(Purpose purpose, u32 index) const {
    return {key, {0, index, iteration, chain << 8 | purpose}};
  }
};

// Marsaglia and Tsang (2000), for shape >= 1.
INLINE double gamma_variate_above_one(Stream& stream, double shape) {
  double mode = shape - 1 / 3.0, spread = 1 / sqrt(9 * mode);
  for (;;) {
    Words words = stream.next();
    // The polar form of Box and Muller's method.
    double across = 2 * uniform(words.a) - 1, radius2 = square(across) + square(uniform(words.b));
    if (radius2 >= 1) continue;
    double normal = across * sqrt(-2 * log(radius2) / radius2), root = 1 + spread * normal;
    if (root <= 0) continue;
    double cube = root * root * root, normal2 = square(normal), level = uniform(words.c);
    if (level < 1 - 0.0331 * square(normal2)) return mode * cube;
    // Written so that a NaN shape ends the loop.
    if (!(log(level) >= normal2 / 2 + mode * (1 - cube + log(cube)))) return mode * cube;
  }
}

// The log of a Gamma(shape, 1) draw: at small shapes the draw itself underflows.
OUTLINE double log_gamma_variate(Stream& stream, double shape) {
  if (shape >= 1) return log(gamma_variate_above_one(stream, shape));
  double boost = log(uniform(stream.next().a)) / shape;
  return log(gamma_variate_above_one(stream, shape + 1)) + boost;
}

OUTLINE double gamma_variate(Stream& stream, double shape) {
  return shape >= 1 ? gamma_variate_above_one(stream, shape)
                    : exp(log_gamma_variate(stream, shape));
}

// log(1 - V) for V ~ Beta(a, b). Both V and 1 - V follow from it at full precision.
INLINE double log_beta_complement(Stream& stream, double a, double b) {
  if (a == 1) return log(uniform(stream.next().a)) / b;
  double log_odds = log_gamma_variate(stream, a);
  log_odds -= log_gamma_variate(stream, b);
  return -at_least(log_odds, 0.0) - log1p(exp(-fabs(log_odds)));
}
