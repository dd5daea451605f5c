// Metropolis moves on two components at once, with the allocations summed out.
//
// The data fix the density but hardly how overlapping components share it, and Gibbs crawls along
// that ridge. These moves run along it, by holding a pair's total weight, mean and variance.
#pragma once
#include "random.h"
#include "table.h"

// A pair in the coordinates that the moves use.
struct Pair {
  double weight, mean, variance;  // of the two together
  double share;                   // the first one's part of the weight
  double gap;                     // the second mean less the first
  double variance_ratio;          // the first variance over the second

  INLINE Pair(const Component& first, const Component& second)
      : weight(first.weight + second.weight), share(first.weight / weight),
        gap(second.mean - first.mean) {
    double one = square(first.mean) / first.shape, other = square(second.mean) / second.shape;
    mean = first.mean + (1 - share) * gap;
    variance = share * one + (1 - share) * other + balance() * square(gap);
    variance_ratio = one / other;
  }

  INLINE double balance() const { return share * (1 - share); }
  INLINE double within() const { return variance - balance() * square(gap); }

  INLINE void split(Component& first, Component& second) const {
    double other = within() / (share * variance_ratio + 1 - share);
    first.weight = weight * share;
    second.weight = weight - first.weight;
    first.mean = mean - (1 - share) * gap;
    second.mean = mean + share * gap;
    first.shape = square(first.mean) / (other * variance_ratio);
    second.shape = square(second.mean) / other;
  }

  // Turns a density in (weight, mean, shape) into one in (logit share, gap, log variance_ratio,
  // mean, variance).
  INLINE double jacobian(const Component& first, const Component& second) const {
    return balance() * first.shape * second.shape / within();
  }
};

// The random part of a batch of moves, drawn across the lanes before any is made.
struct MoveNoise {
  static constexpr int BATCH = 32;
  int by_weight[BATCH];
  float pick_first[BATCH], pick_second[BATCH], kind[BATCH], log_level[BATCH];
  float odds_factor[BATCH], ratio_factor[BATCH], gap_step[BATCH];
  float mean_step[BATCH], variance_step[BATCH];

  INLINE void draw(const Dice& dice, int first_move, float scale_range) {
#pragma omp simd
    for (int m = lane(); m < BATCH; m += WIDTH) {
      Stream stream = dice.stream(PAIR_MOVES, first_move + m);
      Words choices = stream.next(), steps = stream.next();
      // Symmetric, and never near zero: a tiny step costs as much as a useful one.
      auto centred = [](u32 word) {
        float u = uniform_f(word) - 0.5f;
        return 1.3f * (u + (u > 0 ? 0.5f : -0.5f));
      };
      // No one step size suits every pair, so each move draws its own.
      float scale = 1.1f * exp_f(-scale_range * uniform_f(steps.a));
      by_weight[m] = (choices.a & 511) < 300;  // from the bits that uniform_f drops
      pick_first[m] = uniform_f(choices.a);
      pick_second[m] = uniform_f(choices.b);
      kind[m] = uniform_f(choices.c);
      log_level[m] = log_f(uniform_f(choices.d));
      odds_factor[m] = exp_f(2 * scale * centred(steps.b));
      ratio_factor[m] = exp_f(0.5f * scale * centred(steps.c));
      gap_step[m] = 0.4f * scale * centred(steps.d);
      mean_step[m] = centred(steps.b);
      variance_step[m] = 1.5f * centred(steps.c);
    }
  }
};

// Moves `pair` and returns the Hastings factor.
INLINE double propose(Pair& pair, const MoveNoise& noise, int m, double samples) {
  constexpr float RESHAPE = 0.9f;  // the rest move the pair's mean and variance
  if (noise.kind[m] >= RESHAPE) {
    double step = 2 / sqrt(samples * pair.weight + 4);
    double stretch = exp_f(step * noise.variance_step[m]);
    pair.mean += step * sqrt(pair.variance * sqrt(stretch)) * noise.mean_step[m];
    pair.variance *= stretch;
    return stretch;
  }
  double odds = pair.share * noise.odds_factor[m];
  pair.share = odds / (odds + 1 - pair.share);
  pair.variance_ratio *= noise.ratio_factor[m];
  pair.gap += sqrt(pair.variance) * noise.gap_step[m];
  return 1;
}

// The team's working space. One lane writes it, then the team syncs.
struct PairSpace {
  MoveNoise noise;
  double onward[MAX_COMPONENTS];  // the weight from each component on
  double log_prior[MAX_COMPONENTS];
  unsigned char movable[MAX_COMPONENTS];
};

// Returns the number of moves accepted.
INLINE int move_pairs(const Dice& dice, const Model& model, const Table& table,
                      Component* components, Curve* curves, Densities& densities,
                      PairSpace& space) {
  // Lighter components hold a sample or two, which Gibbs moves well enough.
  double samples = model.samples, min_weight = 3 / at_least(samples, 300.0);
  double movable_weight = 0, onward = components[model.components - 1].weight;
  int movables = 0, accepted = 0;
  for (int k = model.components - 2; k >= 0; --k) {
    const Component& component = components[k];
    onward += component.weight;
    if (lane() == 0) space.onward[k] = onward;
    if (component.weight <= min_weight) continue;
    if (lane() == 0) {
      space.movable[movables] = k;
      space.log_prior[k] = model.log_prior(component.shape, component.mean, log(component.mean));
    }
    ++movables;
    movable_weight += component.weight;
  }
  if (movables < 2) return 0;
  float scale_range = 1.6 + at_least(log(samples / 3636), 0.0) / 2;

  for (int move = 0; move < model.pair_moves; ++move) {
    int m = move % MoveNoise::BATCH;
    if (m == 0) {
      team_sync();
      space.noise.draw(dice, move, scale_range);
      team_sync();
    }

    // The first by weight, or uniformly so that the tails' light components meet each other too;
    // the second uniformly. A pair's chance depends on its total weight alone, which no move
    // changes.
    int first = 0, second = int(space.noise.pick_second[m] * (movables - 1));
    double remaining = space.noise.pick_first[m] * movable_weight;
    for (int i = 0; i < movables - 1; ++i) {
      remaining -= components[space.movable[i]].weight;
      first += remaining > 0;
    }
    if (!space.noise.by_weight[m]) first = int(space.noise.pick_first[m] * movables);
    int j = space.movable[first], k = space.movable[second + (second >= first)];

    Component new_j = components[j], new_k = components[k];
    Pair pair(new_j, new_k);
    double old_jacobian = pair.jacobian(new_j, new_k);
    double factor = propose(pair, space.noise, m, samples);
    pair.split(new_j, new_k);
    if (!((pair.within() > 0) & (new_j.weight > min_weight) & (new_k.weight > min_weight) &
          model.allows(new_j.shape, new_j.mean) & model.allows(new_k.shape, new_k.mean)))
      continue;
    factor *= pair.jacobian(new_j, new_k) / old_jacobian;

    // The weights' prior (see swaps.h) changes between the two labels.
    int lower = at_most(j, k), upper = at_least(j, k);
    double shift = (upper == j ? new_j.weight : new_k.weight) - components[upper].weight;
    for (int l = lower + 1; l <= upper; ++l) factor *= space.onward[l] / (space.onward[l] + shift);

    double log_mean_j = log(new_j.mean), log_mean_k = log(new_k.mean);
    double prior_j = model.log_prior(new_j.shape, new_j.mean, log_mean_j);
    double prior_k = model.log_prior(new_k.shape, new_k.mean, log_mean_k);
    Curve curve_j(model, table, new_j, log_mean_j), curve_k(model, table, new_k, log_mean_k);

    Row<float> density_j, density_k, total, scratch_j, scratch_k;
    curve_j.evaluate(table, density_j);
    curve_k.evaluate(table, density_k);
    const Row<float>& old_j = densities.of(j, curves[j], table, scratch_j);
    const Row<float>& old_k = densities.of(k, curves[k], table, scratch_k);
    // A sum of log ratios: a difference of two log-likelihoods would drown in float32.
    float log_likelihood = sum_nodes<float>(table.slots, [&](int i) {
      float others = at_least(densities.total[i] - old_j[i] - old_k[i], 0.0f);
      total[i] = others + density_j[i] + density_k[i];
      return float(table.count[i]) * log_ratio_f(total[i], densities.total[i]);
    });

    double log_ratio = log_likelihood + log(factor) + (prior_j - space.log_prior[j]) +
                       (prior_k - space.log_prior[k]);
    if (!(space.noise.log_level[m] < log_ratio)) continue;  // a NaN ratio is a rejection

    ++accepted;
    each_slot(table.slots, [&](int i) { densities.total[i] = total[i]; });
    densities.remember(j, table, density_j);
    densities.remember(k, table, density_k);
    team_sync();  // every lane has read what is about to change
    if (lane() == 0) {
      components[j] = new_j, curves[j] = curve_j, space.log_prior[j] = prior_j;
      components[k] = new_k, curves[k] = curve_k, space.log_prior[k] = prior_k;
      for (int l = lower + 1; l <= upper; ++l) space.onward[l] += shift;
    }
    team_sync();
  }
  return accepted;
}
