// Counter-based random numbers: a draw depends on where it is used, never on what ran before.
#pragma once
#include "elementary.h"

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

enum Purpose : u32 {
  SWAPS, PAIR_MOVES, STICK_MOVES, SMALL_BINOMIALS, LARGE_BINOMIALS,
  BROKEN_STICKS, KEPT_STICKS, CONCENTRATIONS, CHOICES, MEANS, SHAPES, CENSORED_WALKS, SHAPE_RATES,
};

// The randomness of one iteration of one chain.
struct Dice {
  u64 key;
  u32 chain, iteration;

  INLINE Stream stream(Purpose purpose, u32 index, u32 start = 0) const {
    return {key, {start, index, iteration, chain << 8 | purpose}};
  }
};
