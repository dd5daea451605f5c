// Proposals for two components at once.
//
// The data fix the density but hardly how overlapping components share it, and Gibbs crawls along
// that ridge. Most proposals run along it, by holding a pair's total weight, mean and variance.
#pragma once
#include "components.h"

// The random part of a batch of moves, drawn before any is made.
struct MoveNoise {
  static constexpr int BATCH = 64;
  int first[BATCH], second[BATCH];  // labels
  float log_level[BATCH], odds_factor[BATCH], ratio_factor[BATCH], gap_step[BATCH];
  float mean_step[BATCH], variance_step[BATCH];

  // A pair's chance depends only on which labels are movable, and no move changes that.
  INLINE void draw(const Dice& dice, int first_move, int count, const int* movable,
                   int movables, float scale_range) {
    auto low = [](u32 word) { return (int(word & 0xffff) + 0.5f) * 0x1p-16f; };
    auto high = [&](u32 word) { return low(word >> 16); };
    // Symmetric, and never near zero: a tiny step costs as much as a useful one.
    auto centred = [](float u) { return 1.3f * (u > 0.5f ? u : u - 1); };
    // Early labels are the heavy ones. Choosing pairs by their overlap does worse.
    auto early = [](float u, int labels) { return int(u * (0.4f + 0.6f * u) * labels); };
    each_point({0, count}, [&](int m) {
      Words words = dice.stream(PAIR_MOVES, first_move + m).next();
      int one = early(low(words.b), movables), other = early(high(words.b), movables - 1);
      first[m] = movable[one], second[m] = movable[other + (other >= one)];
      log_level[m] = rough_log_f(uniform_f(words.a));
      // One move in twelve, by bits that uniform_f drops, shifts the pair's mean and variance.
      float shifts = (words.a & 511) < 43 ? 1 : 0;
      // No one step size suits every pair, so each move draws its own.
      float scale = (1 - shifts) * 1.45f * exp_f(-scale_range * low(words.c));
      odds_factor[m] = exp_f(1.6f * scale * centred(high(words.c)));
      ratio_factor[m] = exp_f(0.6f * scale * centred(low(words.d)));
      gap_step[m] = 0.5f * scale * centred(high(words.d));
      mean_step[m] = shifts * centred(low(words.d));
      variance_step[m] = shifts * 1.5f * centred(high(words.d));
    });
  }
};

// A pair in the coordinates that the moves use. Moments are those of sqrt(x), which is far less
// skewed than x: a component's variance is about mean / (4 shape + 1), and its `root` follows from
// root^2 + variance = mean.
struct Pair {
  double weight, mean, variance;  // of the two together, the last two for sqrt(x)
  double share;                   // the first one's part of the weight
  double gap;                     // the second root less the first
  double spread[2];               // in proportion to their own variances

  INLINE Pair(const Bank<BLOCK>& of, int j, int k)
      : weight(of.weight[j] + of.weight[k]), share(quotient(of.weight[j], weight)) {
    double inverse = reciprocal((4 * of.shape[j] + 1) * (4 * of.shape[k] + 1));
    spread[0] = of.mean[j] * (4 * of.shape[k] + 1) * inverse;
    spread[1] = of.mean[k] * (4 * of.shape[j] + 1) * inverse;
    double first = square_root(4 * of.shape[j] * spread[0]);
    gap = square_root(4 * of.shape[k] * spread[1]) - first;
    mean = first + (1 - share) * gap;
    variance = mean_spread() + balance() * square(gap);
  }

  INLINE double root(int side) const { return mean + (side ? share : share - 1) * gap; }
  INLINE double balance() const { return share * (1 - share); }
  INLINE double mean_spread() const { return share * spread[0] + (1 - share) * spread[1]; }
  INLINE double within() const { return variance - balance() * square(gap); }

  // Returns the Hastings factor.
  INLINE double move(const MoveNoise& noise, int m, float samples) {
    float step = quotient(2.0f, sqrtf(samples * float(weight) + 4));
    double root = exp_f(step * noise.variance_step[m] / 4), stretch = square(square(root));
    double deviation = sqrtf(variance), odds = share * noise.odds_factor[m];
    mean += deviation * root * (step * noise.mean_step[m]);
    variance *= stretch;
    share = quotient(odds, odds + 1 - share);
    spread[0] *= noise.ratio_factor[m];
    gap += deviation * noise.gap_step[m];
    return stretch;
  }

  INLINE void split(Bank<BLOCK>& into, int j, int k) const {
    double scale = quotient(within(), mean_spread());
    double precision = quotient(mean_spread(), 4 * within() * spread[0] * spread[1]);
    into.weight[j] = weight * share, into.weight[k] = weight - weight * share;
    into.mean[j] = square(root(0)) + scale * spread[0];
    into.mean[k] = square(root(1)) + scale * spread[1];
    into.shape[j] = square(root(0)) * spread[1] * precision;
    into.shape[k] = square(root(1)) * spread[0] * precision;
  }

  // From (weight, mean, shape) to (logit share, gap, log ratio of variances, mean, variance), the
  // Jacobian is this over `within`.
  INLINE double volume(const Bank<BLOCK>& of, int j, int k) const {
    return balance() * root(0) * root(1) * (4 * of.shape[j] + 1) * (4 * of.shape[k] + 1);
  }
};

constexpr float OUT_OF_REACH = 1e30f;

// The next few moves, worked out side by side on the guess that those before them fail.
// Move `start + i` proposes entries i and AHEAD + i.
struct Proposals : Bank<BLOCK> {
  static constexpr int AHEAD = BLOCK / 2;
  double log_prior_before[BLOCK], factor[AHEAD];  // the Jacobian and Hastings's; 0 out of bounds
  float needed[AHEAD];  // what the likelihood and the weights' prior must gain, in logs

  INLINE void prepare(const Model& model, const Table& table, const Components& components,
                      const MoveNoise& noise, int start, double min_weight) {
    float samples = model.samples;
    for (int i = lane(); i < BLOCK; i += WIDTH) {
      int k = (i < AHEAD ? noise.first : noise.second)[start + i % AHEAD];
      weight[i] = components.weight[k], log_prior_before[i] = components.log_prior[k];
      shape[i] = components.shape[k], mean[i] = components.mean[k];
    }
    team_sync();
    each_lane<AHEAD>([&](int i) INLINED {
      int other = AHEAD + i;
      Pair pair(*this, i, other);
      double old_volume = pair.volume(*this, i, other), old_within = pair.mean_spread();
      double hastings = pair.move(noise, start + i, samples);
      pair.split(*this, i, other);
      bool allowed = (at_most(pair.within(), at_most(pair.root(0), pair.root(1))) > 0) &
                     (at_most(weight[i], weight[other]) > min_weight) &
                     model.allows(shape[i], mean[i]) & model.allows(shape[other], mean[other]);
      double ratio = quotient(hastings * pair.volume(*this, i, other) * old_within,
                              old_volume * pair.within());
      factor[i] = allowed ? ratio : 0;
    });
    team_sync();
    describe(BLOCK, model, table);
    team_sync();
    each_lane<AHEAD>([&](int i) {
      auto gain = [&](int entry) { return log_prior[entry] - log_prior_before[entry]; };
      float own = factor[i], level = noise.log_level[start + i];
      float rest = level - float(gain(i) + gain(AHEAD + i)) - rough_log_f(own);
      needed[i] = own > 0 ? rest : OUT_OF_REACH;
    });
  }
};
