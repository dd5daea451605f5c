// One binomial draw for every node of a table, with chances of at most one half.
#pragma once
#include "random.h"
#include "special.h"

// The log of a Poisson mass, but for a term in the mean alone, in a form free of cancellation.
INLINE float log_poisson(int count, float mean) {
  float next = count + 1, t = log_ratio_f(mean, next);
  return -next * deviance_f(t) - t / 2 - stirling_fit(quotient(1.0f, next));
}

// Hormann's transformed rejection (BTRS, 1993), for a mean of at least 10.
INLINE int large_binomial(Stream stream, int trials, float chance) {
  float mean = trials * chance, deviation = sqrtf(mean * (1 - chance));
  float b = 1.15f + 2.53f * deviation, a = -0.0873f + 0.0248f * b + 0.01f * chance;
  int mode = (trials + 1) * double(chance);
  float centre = trials * double(chance) + 0.5 - mode;
  for (;;) {
    Words words = stream.next();
    float u = uniform_f(words.a) - 0.5f, edge = 0.5f - fabsf(u), level = uniform_f(words.b);
    float offset = floorf((quotient(2 * a, edge) + b) * u + centre);
    if (offset < -mode || offset > trials - mode) continue;
    int k = at_most(at_least(mode + int(offset), 0), trials);
    if (edge >= 0.07f && level <= 0.92f - quotient(4.2f, b)) return k;
    // A binomial mass is in proportion to the Poisson masses of its successes and its failures.
    float log_ratio = 0;
#pragma unroll 1
    for (int term = 0; term < 4; ++term) {
      int successes = term < 2 ? k : mode;
      bool fails = term % 2;
      float own = log_poisson(fails ? trials - successes : successes, fails ? trials - mean : mean);
      log_ratio += term < 2 ? own : -own;
    }
    float top = level * (2.83f + quotient(5.1f, b)) * deviation;
    // Written so that a NaN ends the loop.
    if (!(log_ratio_f(top, quotient(a, square(edge)) + b) > log_ratio)) return k;
  }
}

// A uniform for each node. A block's four words go to nodes 32 apart, which one lane owns at
// either team width, so that both engines make the same draws.
INLINE void node_uniforms(const Dice& dice, int row, int slots, Row<float>& uniforms) {
  constexpr int APART = 32 / WIDTH;
  for (int base = 0; base < (WIDTH == 1 ? slots : SLOTS); base += 4 * APART) {
#pragma omp simd
    for (int slot = base; slot < base + APART; ++slot) {
      Words words = dice.stream(SMALL_BINOMIALS, row << 16 | node_in(slot)).next();
      uniforms[slot] = uniform_f(words.a);
      uniforms[slot + APART] = uniform_f(words.b);
      uniforms[slot + 2 * APART] = uniform_f(words.c);
      uniforms[slot + 3 * APART] = uniform_f(words.d);
    }
  }
}

// Inverts all nodes' distributions in step, which vectorises and does not diverge; only nodes
// with a large mean take the rejection sampler. Returns false if every draw is zero.
//
// `excess` comes in as uniforms, and goes out as fresh ones for the next row.
INLINE bool draw_binomials(const Dice& dice, int row, int slots, const Row<int>& trials,
                           const Row<float>& chance, Row<float>& excess, Row<int>& drawn) {
  constexpr float LARGE_MEAN = 32;
  constexpr int LARGE = -1;

  // P(0) >= 1 - mean, which settles most rows without a logarithm. A uniform that is known only
  // to lie under that bound is still uniform there, so it serves again.
  auto mean = [&](int i) { return float(trials[i]) * chance[i]; };
  if (!any_node(slots, [&](int i) { return excess[i] >= 1 - mean(i); })) {
    each_slot(slots, [&](int i) {
      excess[i] = at_most(quotient(excess[i], 1 - mean(i)), 0x1.fffffep-1f);
    });
    return false;
  }

  Row<float> mass, odds;  // from here on, `excess` is less the mass of the outcomes so far
  bool large = any_node(slots, [&](int i) {
    bool is_large = mean(i) > LARGE_MEAN;
    float miss = 1 - chance[i], inverse = quotient(1.0f, miss);
    float log_miss = log_f(miss) + ((1 - miss) - chance[i]) * inverse;  // undoes the rounding
    odds[i] = chance[i] * inverse;
    mass[i] = exp_f(is_large ? 0 : float(trials[i]) * log_miss);
    excess[i] -= mass[i];
    drawn[i] = is_large ? LARGE : 0;
    return is_large;
  });

  constexpr int STRIDE = 8;  // outcomes between checks on whether any node is still open
  for (int outcome = 0, open = 1; open; outcome += STRIDE) {
    float inverse[STRIDE];
    for (int k = 0; k < STRIDE; ++k) inverse[k] = quotient(1.0f, float(outcome + k + 1));
    open = any_node(slots, [&](int i) {
      float left = excess[i], here = mass[i], steps = 0, scaled = odds[i] * (float(trials[i]) + 1);
      auto advance = [&](auto... k) {
        ((steps += left > 0 ? 1.0f : 0.0f, here *= scaled * inverse[k] - odds[i], left -= here),
         ...);
      };
      advance(0, 1, 2, 3, 4, 5, 6, 7);
      // Rounding can leave the masses 1e-6 short of the uniform. The mean then stands in.
      bool is_open = (left > 0) & ((here > 1e-8f) | (float(outcome) < mean(i)));
      drawn[i] = (left > 0) & !is_open ? int(mean(i)) : at_most(drawn[i] + int(steps), trials[i]);
      excess[i] = is_open ? left : 0;
      mass[i] = is_open ? here : 0;
      return is_open;
    });
  }

#pragma unroll 1
  for (int i = 0; large && i < slots; ++i) {
    if (drawn.get(i) != LARGE) continue;
    Stream stream = dice.stream(LARGE_BINOMIALS, row << 16 | node_in(i));
    drawn.set(i, large_binomial(stream, trials.get(i), chance.get(i)));
  }
  node_uniforms(dice, row + 1, slots, excess);
  return true;
}
