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
    each_point({0, count}, [&](int m) {
      Words words = dice.stream(PAIR_MOVES, first_move + m).next();
      // The first leans to early labels, which are the heavy ones.
      float pick = low(words.b);
      int one = int(pick * (0.2f + 0.8f * pick) * movables);
      int other = int(high(words.b) * (movables - 1));
      first[m] = movable[one], second[m] = movable[other + (other >= one)];
      log_level[m] = rough_log_f(uniform_f(words.a));
      // One move in sixteen, by bits that uniform_f drops, shifts the pair's mean and variance.
      float shifts = (words.a & 511) < 32 ? 1 : 0;
      // No one step size suits every pair, so each move draws its own.
      float scale = (1 - shifts) * 1.1f * exp_f(-scale_range * low(words.c));
      odds_factor[m] = exp_f(1.6f * scale * centred(high(words.c)));
      ratio_factor[m] = exp_f(0.5f * scale * centred(low(words.d)));
      gap_step[m] = 0.4f * scale * centred(high(words.d));
      mean_step[m] = shifts * centred(low(words.d));
      variance_step[m] = shifts * 1.5f * centred(high(words.d));
    });
  }
};

// A pair in the coordinates that the moves use.
struct Pair {
  double weight, mean, variance;  // of the two together
  double share;                   // the first one's part of the weight
  double gap;                     // the second mean less the first
  double spread[2];               // in proportion to their own variances

  INLINE Pair(const Bank<BLOCK>& of, int j, int k)
      : weight(of.weight[j] + of.weight[k]), share(quotient(of.weight[j], weight)),
        gap(of.mean[k] - of.mean[j]) {
    double inverse = reciprocal(of.shape[j] * of.shape[k]);
    spread[0] = square(of.mean[j]) * of.shape[k] * inverse;
    spread[1] = square(of.mean[k]) * of.shape[j] * inverse;
    mean = of.mean[j] + (1 - share) * gap;
    variance = mean_spread() + balance() * square(gap);
  }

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
    double precision = quotient(mean_spread(), within() * spread[0] * spread[1]);
    double first = mean - (1 - share) * gap, second = mean + share * gap;
    into.weight[j] = weight * share, into.weight[k] = weight - weight * share;
    into.mean[j] = first, into.mean[k] = second;
    into.shape[j] = square(first) * spread[1] * precision;
    into.shape[k] = square(second) * spread[0] * precision;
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
      // From (weight, mean, shape) to (logit share, gap, log ratio of variances, mean, variance),
      // the Jacobian is balance x both shapes / within.
      Pair pair(*this, i, other);
      double old_top = pair.balance() * shape[i] * shape[other];
      double old_bottom = pair.mean_spread(), hastings = pair.move(noise, start + i, samples);
      pair.split(*this, i, other);
      bool allowed = (pair.within() > 0) & (at_most(weight[i], weight[other]) > min_weight) &
                     model.allows(shape[i], mean[i]) & model.allows(shape[other], mean[other]);
      double top = hastings * pair.balance() * shape[i] * shape[other] * old_bottom;
      double ratio = quotient(top, old_top * pair.within());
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
