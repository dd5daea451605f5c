// One gamma draw for each component, made across the lanes.
#pragma once
#include "random.h"

// Loops over the components run to the end of a block, so their arrays are padded.
constexpr int COMPONENT_ROOM = (MAX_COMPONENTS + BLOCK - 1) / BLOCK * BLOCK;

// The limit lets a GPU's compiler see that one pass is enough.
template <class Visit>
INLINE void each_component(int count, Visit visit) {
  each_point({0, at_most(count, COMPONENT_ROOM)}, visit);
}

template <class Term>
INLINE float sum_own_components(int count, Term term) {
  return sum_own_points({0, at_most(count, COMPONENT_ROOM)}, term);
}

// A uniform with all 32 bits near zero, for the tails that its logarithm makes.
INLINE float log_uniform(u32 word) { return log_f((float(int(word >> 1)) + 0.5f) * 0x1p-31f); }

// One attempt of Marsaglia and Tsang's (2000) sampler, for shape >= 1. Negative if it fails.
INLINE double attempt_gamma(Words words, double shape) {
  float turn = 2 * uniform_f(words.b) - 1;  // Box and Muller's normal, with sin(pi / 2 x turn)
  float sine = turn * polynomial(square(turn), 1.57079629, -0.64596336, 0.0796884802,
                                 -0.00467222743, 0.000150820317);
  double mode = shape - 1 / 3.0;
  float t = sine * sqrtf(quotient(-2 * log_uniform(words.a), 9 * float(mode)));
  // log(1 + t) less the first three terms of its series.
  float near = square(square(t)) * polynomial(t, -1 / 4.0, 1 / 5.0, -1 / 6.0, 1 / 7.0, -1 / 8.0);
  float far = log_f(1 + t) - t * polynomial(t, 1, -1 / 2.0, 1 / 3.0);
  float log_level = log_uniform(words.c), rest = fabsf(t) < 0.15f ? near : far;
  // Written so that a NaN shape ends the attempts.
  double root = 1 + double(log_level >= 3 * float(mode) * rest ? -2 : t);
  return shape == 1 ? -double(log_level) : mode * root * square(root);
}

struct Gammas {
  // A shape under one is drawn at one more and boosted, in logs, since the draw can underflow.
  double unboosted[COMPONENT_ROOM];
  float log_boost[COMPONENT_ROOM];
  static constexpr float LEAST_LOG_BOOST = -80;  // outside the logs

  // Each lane may read its own components' draws without a sync.
  template <class Shape>
  INLINE void draw(const Dice& dice, Purpose purpose, int count, Shape shape_of) {
    auto attempt = [&](int k, u32 number) {
      Words words = dice.stream(purpose, k, number).next();
      double shape = shape_of(k), small = shape < 1 ? 1 : 0;
      unboosted[k] = attempt_gamma(words, shape + small);
      log_boost[k] = quotient(log_uniform(words.d) * float(small), at_least(float(shape), 1e-30f));
    };
    // The CPU makes the first attempts as a vector, and repeats the few that fail one by one.
    if constexpr (WIDTH == 1) each_component(count, [&](int k) { attempt(k, 0); });
    for (int k = lane(); k < count; k += WIDTH)
      for (u32 number = WIDTH == 1; number == 0 || unboosted[k] < 0; ++number) attempt(k, number);
  }

  INLINE double operator[](int k) const {
    return unboosted[k] * exp_f(at_least(log_boost[k], LEAST_LOG_BOOST));
  }

  INLINE double log(int k) const { return log_d(unboosted[k]) + log_boost[k]; }
};
