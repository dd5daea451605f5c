// Eqs. 14 to 18, corrected: the sticks, means and shapes given the allocations.
// Lanes share out the components. A proposal that breaks a bound is rejected.
#pragma once
#include "allocate.h"

// `scratch` has room for one number a component.
INLINE void update_sticks(const Dice& dice, const Model& model, const Tally* tallies,
                          Component* components, double* scratch) {
  int last = model.components - 1, later = model.samples, counted = 0;
  for (int k = lane(); k < last; k += WIDTH) {
    while (counted <= k) later -= tallies[counted++].count;
    Stream stream = dice.stream(STICKS, k);
    double& concentration = components[k].concentration;
    double log_kept = log_beta_complement(stream, 1 + tallies[k].count, concentration + later);
    if (model.concentration_shape > 0) {
      double draw = gamma_variate(stream, model.concentration_shape + 1);
      concentration = at_least(draw / (model.concentration_rate - log_kept), 1e-300);
    }
    components[k].weight = -expm1(log_kept);
    scratch[k] = exp(log_kept);
  }
  team_sync();
  if (lane() == 0) {
    double stick = 1;
    for (int k = 0; k < last; ++k) {
      components[k].weight *= stick;
      stick *= scratch[k];
    }
    components[last].weight = stick;
  }
}

// The sum of x/mean - 1 - log(x/mean) over a component's uncensored samples.
INLINE double total_deviance(const Tally& tally, double mean, double log_mean) {
  return at_least(tally.sum / mean - tally.sum_log + tally.uncensored() * (log_mean - 1), 0.0);
}

INLINE void draw_from_prior(Stream& stream, const Model& model, Component& component) {
  for (int attempt = 0; attempt < 4; ++attempt) {
    Words words = stream.next();
    int part = uniform(words.a) < model.wide_share;
    double mean = model.mean_scale[part] / gamma_variate(stream, model.mean_shape[part]);
    double shape = -log(uniform(words.b)) / model.shape_rate;
    if (!model.allows(shape, mean)) continue;
    component.shape = shape;
    component.mean = mean;
    return;
  }
}

INLINE void update_mean(Stream& stream, const Model& model, const Tally& tally,
                        Component& component) {
  double shape = component.shape, old = component.mean, log_old = log(old);
  double odds_against_wide =
      exp(model.log_mean_part(0, old, log_old) - model.log_mean_part(1, old, log_old));
  int part = uniform(stream.next().a) * (1 + odds_against_wide) < 1;
  double mean = (model.mean_scale[part] + shape * tally.sum) /
                gamma_variate(stream, model.mean_shape[part] + shape * tally.count);
  if (model.allows(shape, mean)) component.mean = mean;
}

// The target is exp(count log_peak(shape) - rate shape).
INLINE void update_shape(Stream& stream, const Model& model, const Tally& tally,
                         Component& component) {
  double old = component.shape, count = tally.count, shape, log_hastings;
  double rate = model.shape_rate + total_deviance(tally, component.mean, log(component.mean));
  if (double r = model.shape_proposal; r > 0) {  // the paper's random walk
    double step = gamma_variate(stream, r) / r;
    shape = old * step;
    log_hastings = (1 - 2 * r) * log(step) + r * (step - 1 / step);
  } else {  // a gamma that matches the target's mode and curvature
    double q = rate / count, mode = (3 - q + sqrt(square(q - 3) + 24 * q)) / (12 * q);
    double power = count * (1 + 1 / (1 + 2.6 * mode)) / 2;
    shape = gamma_variate(stream, 1 + power) * mode / power;
    log_hastings = power * ((shape - old) / mode - log(shape / old));
  }
  if (!model.allows(shape, component.mean)) return;
  double log_ratio = count * (log_peak(shape) - log_peak(old)) - rate * (shape - old);
  if (log(uniform(stream.next().a)) < log_ratio + log_hastings) component.shape = shape;
}

// Censored samples break conjugacy, so walk, alternating the log mean and the log shape.
INLINE void update_censored(Stream& stream, const Model& model, const Table& table,
                            const Tally& tally, Component& component) {
  auto log_target = [&](double shape, double mean) {
    double peak = log_peak(shape), log_mean = log(mean);
    double sum = model.log_prior(shape, mean, log_mean) + log(shape) + log_mean +
                 tally.uncensored() * peak - shape * total_deviance(tally, mean, log_mean);
    if (tally.below) sum += tally.below * log(table.chance_below(model, shape, peak, mean, log_mean));
    if (tally.above) sum += tally.above * log(table.chance_above(model, shape, peak, mean, log_mean));
    return sum;
  };
  double current = log_target(component.shape, component.mean), seen = tally.uncensored();
  for (int step = 0; step < 6; ++step) {
    Words words = stream.next();
    double shape = component.shape, mean = component.mean, jump = 7 * uniform(words.a) - 3.5;
    if (step % 2 == 0)
      mean *= exp(jump / sqrt(seen * shape + 2));
    else
      shape *= exp(jump / sqrt(seen / 2 + 2));
    if (!model.allows(shape, mean)) continue;
    double proposed = log_target(shape, mean);
    if (!(log(uniform(words.b)) < proposed - current)) continue;
    component.shape = shape;
    component.mean = mean;
    current = proposed;
  }
}

INLINE void update_components(const Dice& dice, const Model& model, const Table& table,
                              const Tally* tallies, Component* components) {
  for (int k = lane(); k < model.components; k += WIDTH) {
    Stream stream = dice.stream(COMPONENTS, k);
    const Tally& tally = tallies[k];
    if (tally.count == 0) {
      draw_from_prior(stream, model, components[k]);
    } else if (tally.uncensored() < tally.count) {
      update_censored(stream, model, table, tally, components[k]);
    } else {
      update_mean(stream, model, tally, components[k]);
      update_shape(stream, model, tally, components[k]);
    }
  }
}
