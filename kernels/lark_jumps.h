// The reversible-jump moves. Each returns whether it was accepted.
#pragma once
#include "lark_chain.h"

namespace lark {

// All of a pulse but its height, from the prior of those no wider than `widest`.
OUTLINE Atom draw_shape(const Model& model, Luck& luck, float widest) {
  Atom atom = {};
  atom[TIME] = TIME_LIMIT * (2 * luck.uniform() - 1);
  atom[BREADTH] = luck.between(model.min_width, widest);
  for (int d = SKEW; model.free >> d; ++d)
    if (has(model.free, d)) atom[d] = model.mark_spread[d] * luck.normal();
  return atom;
}

INLINE float log_shape_density(const Model& model, const Atom& atom, float widest) {
  float odds = log_f(model.max_width / model.min_width) / log_f(widest / model.min_width);
  return model.log_prior(atom) - model.log_height_prior(atom[HEIGHT]) + log_f(odds);
}

// A newborn's height is Pareto with index 1.
INLINE float log_birth_density(const Model& model, const Atom& atom) {
  float height = model.min_height / square(atom[HEIGHT]) / (model.symmetric ? 2 : 1);
  return log_shape_density(model, atom, model.max_width) + log_f(height);
}

constexpr float WIDE = 0.04f;  // of the data's range

// A wide pulse mostly raises the whole curve, which the data forbid. So half of the time the
// background makes way for it, by its mean: a shear, which leaves the ratio as it is.
OUTLINE void make_way(const Chain& chain, Luck& luck, const Atom& pulse, float sign,
                      Change& change) {
  if (pulse[BREADTH] < WIDE || luck.below(2)) return;
  const Model& model = chain.model;
  Painter brush = chain.painter();
  Span span = brush.span(pulse);
  brush.clear(chain.shift, span);
  brush.add(pulse, sign / model.observed, chain.shift, span);
  chain.take(change, 0);
  Atom background = change.before.atoms[0];
  for (int c = 0, row = 0; c < model.channels; ++c, row += chain.axis.points) {
    float mean = sum_points({row + span.begin, row + span.end},
                            [&](int i) { return chain.shift[i] * (chain.data.weights[i] > 0); });
    for (int end = 0; end <= model.trend; ++end)
      background[LEVELS + end * model.channels + c] -= mean;
  }
  change.after.add(background);
}

OUTLINE bool birth(Chain& chain, Luck& luck) {
  const Model& model = chain.model;
  if (chain.state.count == model.capacity) return false;
  Atom atom = draw_shape(model, luck, model.max_width);
  atom[HEIGHT] = model.min_height / luck.uniform();
  if (model.symmetric && luck.below(2)) atom[HEIGHT] *= -1;
  if (model.log_prior(atom) < IMPOSSIBLE / 2) return false;
  Change change;
  make_way(chain, luck, atom, 1, change);
  change.after.add(atom);
  return chain.attempt(luck, change,
                       -log_f(chain.state.count + 1) - log_birth_density(model, atom));
}

OUTLINE bool death(Chain& chain, Luck& luck) {
  int count = chain.state.count;
  if (count == 0) return false;
  int place = 1 + luck.below(count);
  Atom atom = chain.atoms[place];
  Change change;
  make_way(chain, luck, atom, -1, change);
  chain.take(change, place);
  return chain.attempt(luck, change, log_f(count) + log_birth_density(chain.model, atom));
}

struct Nudge {
  int coordinate;
  float deviate;  // the standard normal number behind the step
  float log_jacobian;
};

// A random walk in one of some coordinates, by a step of any size from tiny to bold.
OUTLINE Nudge nudge(const Model& model, Luck& luck, Atom& atom, u32 coordinates) {
  int d = luck.member(coordinates);
  float size = luck.between(atom.is_background ? 1e-4f : 1e-2f, 2), width = atom[BREADTH];
  float deviate = luck.normal(), step = size * deviate;
  if (d != HEIGHT && d != BREADTH) {
    atom[d] += step * model.scale(atom, d);
    return {d, deviate, 0};
  }
  atom[d] *= exp_f(step);
  if (d == BREADTH && model.kernel != EXPONENTIAL) {  // one edge may be all that the data fix
    float pivot = (luck.below(3) - 1) * (model.kernel == CUT_GAUSSIAN ? 2 : 1);
    atom[TIME] += pivot * (width - atom[BREADTH]);
  }
  return {d, deviate, step};
}

OUTLINE bool update(Chain& chain, Luck& luck) {
  Change change;
  chain.take(change, luck.below(chain.state.count + 1));
  Atom atom = change.before.atoms[0];
  float log_jacobian = nudge(chain.model, luck, atom, chain.model.free_in(atom)).log_jacobian;
  change.after.add(atom);
  return chain.attempt(luck, change, log_jacobian);
}

// Twins share their parent's height, and have its other coordinates as their weighted mean. The
// gap between them is normal, with `spread` times the parent's scale. This is the proposal ratio
// of the split that makes `twins`, when there are `count` pulses before it.
INLINE float log_split_ratio(const Chain& chain, const Change& change, const Atom& parent,
                             const Group& twins, float spread, int count) {
  const Model& model = chain.model;
  float log_gap_density = 0;
  for (int d = TIME; model.free >> d; ++d) {
    if (!has(model.free, d)) continue;
    float gap = twins.atoms[1][d] - twins.atoms[0][d];
    log_gap_density += log_normal_density(gap, spread * model.scale(parent, d));
  }
  float log_jacobian = log_f(fabsf(parent[HEIGHT]));
  return log_f(count / (count + 1.0f)) + chain.log_recruiting_chance(twins, change, 2) +
         log_jacobian - log_gap_density;
}

INLINE float draw_spread(Luck& luck) { return luck.between(0.1f, 1.5f); }

OUTLINE bool split(Chain& chain, Luck& luck) {
  const Model& model = chain.model;
  int count = chain.state.count;
  if (count == 0 || count == model.capacity) return false;
  Change change;
  chain.take(change, 1 + luck.below(count));
  const Atom& parent = change.before.atoms[0];
  Atom first = parent, second = parent;
  float share = luck.uniform(), spread = draw_spread(luck);
  first[HEIGHT] *= share;
  second[HEIGHT] *= 1 - share;
  for (int d = TIME; model.free >> d; ++d) {
    if (!has(model.free, d)) continue;
    float gap = spread * model.scale(parent, d) * luck.normal();
    first[d] -= (1 - share) * gap;
    second[d] += share * gap;
  }
  change.after.add(first);
  change.after.add(second);
  return chain.attempt(luck, change,
                       log_split_ratio(chain, change, parent, change.after, spread, count));
}

OUTLINE bool merge(Chain& chain, Luck& luck) {
  int count = chain.state.count;
  if (count < 2) return false;
  Change change;
  chain.take(change, 1 + luck.below(count));
  chain.recruit(luck, change, 2);
  const Atom &first = change.before.atoms[0], &second = change.before.atoms[1];
  if (change.before.size < 2 || second.is_background || first[HEIGHT] * second[HEIGHT] < 0)
    return false;
  Atom parent = first;
  parent[HEIGHT] += second[HEIGHT];
  for (int d = TIME; chain.model.free >> d; ++d)
    parent[d] += second[HEIGHT] / parent[HEIGHT] * (second[d] - first[d]);
  change.after.add(parent);
  return chain.attempt(
      luck, change,
      -log_split_ratio(chain, change, parent, change.before, draw_spread(luck), count - 1));
}

}  // namespace lark
