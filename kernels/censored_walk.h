// Censored samples break conjugacy, so their components walk, in the log mean and the log shape
// by turns.
#pragma once
#include "gibbs.h"

INLINE void walk_censored(const Dice& dice, const Model& model, const Table& table,
                          Components& components, GibbsSpace& space) {
  const Tallies& tallies = space.tallies;
  Bank<COMPONENT_ROOM>& trial = space.trial;
  double* log_target = space.rate;
  int count = 0;  // this lane need not go further
  for (int k = lane(); k < model.size(); k += WIDTH)
    if (!is_conjugate(tallies, k)) count = k + 1;

  for (int step = 0; step <= 6; ++step) {  // step 0 stays put, to find the current target
    float of_mean = step % 2, reach = step ? 7 : 0;
    each_component(count, [&](int k) INLINED {
      Words words = dice.stream(CENSORED_WALKS, k, step).next();
      float jump = reach * (uniform_f(words.a) - 0.5f);
      float per_sample = of_mean * float(components.shape[k]) + (1 - of_mean) / 2;
      float precision = tallies.uncensored(k) * per_sample + 2;
      // A factor (1 + h) / (1 - h) is as likely as its inverse, and exact however small h is.
      double h = quotient(jump, sqrtf(4 * precision + square(jump)));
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
                      censored(tallies.below[k], NODE_BELOW) +
                      censored(tallies.above[k], NODE_ABOVE);
      double current = log_target[k];
      double old_shape = components.shape[k], old_mean = components.mean[k];
      bool accepted = (step == 0) | (!is_conjugate(tallies, k) & model.allows(shape, mean) &
                                     (space.log_level[k] < target - current));
      log_target[k] = accepted ? target : current;
      components.shape[k] = accepted ? shape : old_shape;
      components.mean[k] = accepted ? mean : old_mean;
    });
  }
}
