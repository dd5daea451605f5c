// Eqs. 14 to 18, corrected: the sticks, means and shapes given the allocations.
// Lanes share out the components. A proposal that breaks a bound is rejected.
#pragma once
#include "allocate.h"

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
  double *concentration = components.concentration, *rate = space.rate;
  team_sync();
  if (int sum = 0; lane() == 0)
    for (int k = last; k > 0; --k) later[k - 1] = sum += space.tallies.count[k];
  team_sync();

  gammas.draw(dice, BROKEN_STICKS, last, [&](int k) { return 1.0 + space.tallies.count[k]; });
  each_component(last, [&](int k) { broken[k] = gammas[k]; });
  gammas.draw(dice, KEPT_STICKS, last, [&](int k) { return concentration[k] + later[k]; });
  each_component(last, [&](int k) {
    double inverse = reciprocal(broken[k] + gammas[k]);
    broken[k] *= inverse, kept[k] = gammas[k] * inverse;
  });
  if (model.concentration_shape > 0) {
    each_component(last, [&](int k) {  // the log of `kept`, even where that has underflowed
      float underflow = at_most(gammas.log_boost[k] - Gammas::LEAST_LOG_BOOST, 0.0f);
      rate[k] = model.concentration_rate - log_d(kept[k]) - underflow;
    });
    gammas.draw(dice, CONCENTRATIONS, last, [&](int) { return model.concentration_shape + 1; });
    for (int k = lane(); k < last; k += WIDTH) concentration[k] = quotient(gammas[k], rate[k]);
  }
  team_sync();
  if (double stick = 1; lane() == 0) {
    for (int k = 0; k < last; ++k) components.weight[k] = stick * broken[k], stick *= kept[k];
    components.weight[last] = stick;
  }
}

// The sum of x/mean - 1 - log(x/mean) over a component's uncensored samples.
INLINE double total_deviance(const Tallies& tallies, int k, double mean, double log_mean) {
  double sum = quotient(tallies.sum[k], mean) - tallies.sum_log[k];
  return at_least(sum + tallies.uncensored(k) * (log_mean - 1), 0.0);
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
    bool accepted = is_conjugate(tallies, k) & model.allows(components.shape[k], mean);
    components.mean[k] = accepted ? mean : old;
  });
}

// A shape's power-law prior is an exponential one whose rate is gamma. This draws those rates.
INLINE void draw_shape_rates(const Dice& dice, const Model& model, const Components& components,
                             GibbsSpace& space) {
  double tail = model.shape_tail, typical = model.shape_rate;
  if (tail == 0) return each_component(model.size(), [&](int k) { space.rate[k] = typical; });
  // An empty component's rate is drawn together with its shape, which forgets the old one.
  auto seen = [&](int k) { return double(at_most(space.tallies.count[k], 1)); };
  space.gammas.draw(dice, SHAPE_RATES, model.size(), [&](int k) { return tail + seen(k); });
  each_component(model.size(), [&](int k) {
    double scale = quotient(typical, tail + seen(k) * typical * components.shape[k]);
    space.rate[k] = space.gammas[k] * scale;
  });
}

// The target is exp(count log_peak(shape) - rate shape).
INLINE void update_shapes(const Dice& dice, const Model& model, Components& components,
                          GibbsSpace& space) {
  const Tallies& tallies = space.tallies;
  double r = model.shape_proposal, *rate = space.rate;
  auto walks = [&](double count) { return (r > 0) & (count > 0); };  // as in the paper
  draw_shape_rates(dice, model, components, space);
  each_component(model.size(), [&](int k) {
    double old = components.shape[k], mean = components.mean[k], count = tallies.count[k];
    rate[k] += total_deviance(tallies, k, mean, log_d(mean));
    // Otherwise the proposal is a gamma that matches the target's mode and its upper tail. With a
    // lighter tail, a shape that began too high would never move.
    float q = quotient(float(rate[k]), at_least(float(count), 1.0f));
    float mode = quotient(0.5f, q) + quotient(1.0f, sqrtf(q * (q + 18) + 9) + 3 + q);
    space.parameter[k] = walks(count) ? r : 1 + at_most(count, 1.0) * mode * rate[k];
    space.scale[k] = quotient(walks(count) ? old : 1, walks(count) ? r : rate[k]);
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
