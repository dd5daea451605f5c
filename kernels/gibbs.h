// Eqs. 14 to 18, corrected: the sticks, means and shapes given the allocations.
// Lanes share out the components. A proposal that breaks a bound is rejected.
#pragma once
#include "allocate.h"
#ifndef WALK_P
#define WALK_P 6
#endif

struct GibbsSpace {  // shared by a team
  Tallies tallies;
  Gammas gammas;
  Bank<COMPONENT_ROOM> trial;
  double parameter[COMPONENT_ROOM], scale[COMPONENT_ROOM];  // of the gammas being drawn
  double rate[COMPONENT_ROOM];
  float log_level[COMPONENT_ROOM];
};

INLINE void update_sticks(const Dice& dice, const Model& model, Components& components,
                          GibbsSpace& space) {
  int last = model.size() - 1;
  Gammas& gammas = space.gammas;
  double *later = space.parameter, *kept = space.scale, *broken = components.weight;
  team_sync();
  if (int sum = 0; lane() == 0)
    for (int k = last; k > 0; --k) later[k - 1] = sum += space.tallies.count[k];
  team_sync();

  gammas.draw(dice, BROKEN_STICKS, last, [&](int k) { return 1.0 + space.tallies.count[k]; });
  each_component(last, [&](int k) { broken[k] = gammas[k]; });
  gammas.draw(dice, KEPT_STICKS, last, [&](int k) { return components.concentration[k] + later[k]; });
  each_component(last, [&](int k) {
    double inverse = reciprocal(broken[k] + gammas[k]);
    broken[k] *= inverse, kept[k] = gammas[k] * inverse;
  });
  if (model.concentration_shape > 0) {
    double* rate = space.rate;
    each_component(last, [&](int k) {  // the log of `kept`, even where that has underflowed
      float underflow = at_most(gammas.log_boost[k] - Gammas::LEAST_LOG_BOOST, 0.0f);
      rate[k] = model.concentration_rate - log_d(kept[k]) - underflow;
    });
    gammas.draw(dice, CONCENTRATIONS, last, [&](int) { return model.concentration_shape + 1; });
    for (int k = lane(); k < last; k += WIDTH) components.concentration[k] = quotient(gammas[k], rate[k]);
  }
  team_sync();
  if (double stick = 1; lane() == 0) {
    for (int k = 0; k < last; ++k) components.weight[k] = stick * broken[k], stick *= kept[k];
    components.weight[last] = stick;
  }
}

// The sum of x/mean - 1 - log(x/mean) over a component's uncensored samples.
INLINE double total_deviance(const Tallies& tallies, int k, double mean, double log_mean) {
  double sum = quotient(tallies.sum[k], mean) - tallies.sum_log[k] + tallies.uncensored(k) * (log_mean - 1);
  return at_least(sum, 0.0);
}

INLINE bool is_conjugate(const Tallies& tallies, int k) {
  return tallies.below[k] + tallies.above[k] == 0;
}

// Draws which part of the prior each mean comes from, and then the mean.
INLINE void update_means(const Dice& dice, const Model& model, Components& components,
                         GibbsSpace& space) {
  const Tallies& tallies = space.tallies;
  float prior_chance = model.wide_share;
  each_component(model.size(), [&](int k) {
    Words words = dice.stream(CHOICES, k).next();
    double shape = components.shape[k], old = components.mean[k], log_old = log_d(old);
    float log_odds = model.log_mean_part(0, old, log_old) - model.log_mean_part(1, old, log_old);
    float wide_chance = quotient(1.0f, 1 + exp_f(at_most(at_least(log_odds, -80.0f), 80.0f)));
    // An empty component's part is drawn together with its mean, which forgets the old one.
    float chance = tallies.count[k] ? wide_chance : prior_chance;
    double share = uniform_f(words.a) < chance ? 1.0f : 0.0f;
    auto of_part = [&](const double* parts) { return share * parts[1] + (1 - share) * parts[0]; };
    space.parameter[k] = of_part(model.mean_shape) + shape * tallies.count[k];
    space.scale[k] = of_part(model.mean_scale) + shape * tallies.sum[k];
    space.log_level[k] = log_uniform(words.b);
  });
  space.gammas.draw(dice, MEANS, model.size(), [&](int k) { return space.parameter[k]; });
  each_component(model.size(), [&](int k) {
    double mean = quotient(space.scale[k], space.gammas[k]), old = components.mean[k];
    components.mean[k] = is_conjugate(tallies, k) & model.allows(components.shape[k], mean) ? mean : old;
  });
}

// The target is exp(count log_peak(shape) - rate shape).
INLINE void update_shapes(const Dice& dice, const Model& model, Components& components,
                          GibbsSpace& space) {
  const Tallies& tallies = space.tallies;
  double r = model.shape_proposal, *rate = space.rate;
  auto walks = [&](double count) { return (r > 0) & (count > 0); };  // as in the paper
  each_component(model.size(), [&](int k) {
    double old = components.shape[k], mean = components.mean[k], count = tallies.count[k];
    rate[k] = model.shape_rate + total_deviance(tallies, k, mean, log_d(mean));
    // Otherwise the proposal is a gamma that matches the target's mode and curvature.
    float q = quotient(float(rate[k]), at_least(float(count), 1.0f));
    float mode = quotient(0.5f, q) + quotient(1.0f, sqrtf(q * (q + 18) + 9) + 3 + q);
    double power = count * (1 + quotient(1.0f, 1 + 2.6f * mode)) / 2;
    space.parameter[k] = walks(count) ? r : 1 + power;
    double top = walks(count) ? old : count > 0 ? double(mode) : 1;
    space.scale[k] = quotient(top, walks(count) ? r : count > 0 ? power : rate[k]);
  });
  space.gammas.draw(dice, SHAPES, model.size(), [&](int k) { return space.parameter[k]; });
  each_component(model.size(), [&](int k) {
    double old = components.shape[k], shape = space.gammas[k] * space.scale[k];
    double count = tallies.count[k], log_step = log_ratio_d(shape, old);
    double drawn = quotient(shape - old, space.scale[k]);
    double log_hastings = walks(count) ? (1 - 2 * r) * log_step + drawn * (1 + quotient(old, shape))
                                       : drawn - (space.parameter[k] - 1) * log_step;
    double log_peaks = log_step / 2 - stirling_remainder(shape) + stirling_remainder(old);
    double log_ratio = count * log_peaks - rate[k] * (shape - old);
    bool accepted = is_conjugate(tallies, k) & model.allows(shape, components.mean[k]) &
                    (space.log_level[k] < log_ratio + log_hastings);
    components.shape[k] = accepted ? shape : old;
  });
}

// Censored samples break conjugacy, so walk, alternating the log mean and the log shape.
INLINE void walk_censored(const Dice& dice, const Model& model, const Table& table,
                          Components& components, GibbsSpace& space) {
  const Tallies& tallies = space.tallies;
  Bank<COMPONENT_ROOM>& trial = space.trial;
  int count = 0;  // this lane need not go further
  for (int k = lane(); k < model.size(); k += WIDTH) count = is_conjugate(tallies, k) ? count : k + 1;

  for (int step = 0; step <= WALK_P; ++step) {  // step 0 stays put, to find the current target
    float of_mean = step % 2, reach = step ? 7 : 0;
    each_component(count, [&](int k) INLINED {
      Words words = dice.stream(CENSORED_WALKS, k, step).next();
      float jump = reach * (uniform_f(words.a) - 0.5f);
      float information = of_mean * float(components.shape[k]) + (1 - of_mean) / 2;
      // A factor (1 + h) / (1 - h) is as likely as its inverse, and exact however small h is.
      double h = quotient(jump, sqrtf(4 * tallies.uncensored(k) * information + 8 + square(jump)));
      double change = quotient(2 * h, 1 - h);
      trial.weight[k] = 1;
      trial.mean[k] = components.mean[k] * (1 + of_mean * change);
      trial.shape[k] = components.shape[k] * (1 + (1 - of_mean) * change);
      space.log_level[k] = log_uniform(words.b);
    });
    trial.describe(count, model, table);
    each_component(count, [&](int k) INLINED {
      auto censored = [&](int samples, int end) {
        float log_chance = log_f(trial.beyond[end][k]);
        return samples * double(samples ? log_chance : 0);
      };
      double shape = trial.shape[k], mean = trial.mean[k], log_mean = trial.log_mean[k];
      double target = trial.log_prior[k] + log_d(shape) + log_mean +
                      tallies.uncensored(k) * trial.peak[k] -
                      shape * total_deviance(tallies, k, mean, log_mean) +
                      censored(tallies.below[k], NODE_BELOW) + censored(tallies.above[k], NODE_ABOVE);
      double current = space.rate[k], old_shape = components.shape[k], old_mean = components.mean[k];
      bool accepted = (step == 0) | (!is_conjugate(tallies, k) & model.allows(shape, mean) &
                                     (space.log_level[k] < target - current));
      space.rate[k] = accepted ? target : current;
      components.shape[k] = accepted ? shape : old_shape;
      components.mean[k] = accepted ? mean : old_mean;
    });
  }
}

INLINE void update_components(const Dice& dice, const Model& model, const Table& table,
                              Components& components, GibbsSpace& space) {
  update_means(dice, model, components, space);
  update_shapes(dice, model, components, space);
  if (table.censored()) walk_censored(dice, model, table, components, space);
}
