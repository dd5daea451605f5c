// The probe, the birth of a narrow pulse at the height that the data suggest, and its withdrawal.
//
// A blind birth seldom lands on a narrow peak, and spends its time on wide pulses. A probe touches
// few points, so many can be afforded.
#pragma once
#include "lark_jumps.h"

namespace lark {

// A normal law for the height of a pulse, from the curve without it.
struct Reading {
  float height, deviation;
};

// The chain's curve holds `atom`, whose height may be 0.
OUTLINE Reading read_height(const Chain& chain, Atom atom) {
  Painter brush = chain.painter();
  float held = atom[HEIGHT], pull = 0, information = 0;
  atom[HEIGHT] = 1;
  Span span = brush.span(atom);
  brush.clear(chain.shift, span);
  brush.add(atom, 1, chain.shift, span);
  const float *unit = chain.shift, *curve = chain.curve;
  Data data = chain.data;
  chain.each_channel(span, [&](auto noise, int, Span row) {
    auto weighted = [&](int i) INLINED {
      return unit[i] * noise.information(data.weights[i], curve[i] - held * unit[i]);
    };
    information += sum_points(row, [&](int i) { return weighted(i) * unit[i]; });
    pull += sum_points(row, [&](int i) {
      return weighted(i) * (data.values[i] - curve[i] + held * unit[i]);
    });
  });
  float precision = chain.power * information + 1 / square(chain.model.max_height);
  return {chain.power * pull / precision, 1 / sqrtf(precision)};
}

// The proposal ratio of the probe that adds `atom` to `count` pulses.
INLINE float log_probe_ratio(const Model& model, const Atom& atom, Reading reading, int count) {
  float log_density = log_normal_density(atom[HEIGHT] - reading.height, reading.deviation);
  return -log_f(count + 1) - log_shape_density(model, atom, model.widest_probe) - log_density;
}

OUTLINE bool probe(Chain& chain, Luck& luck) {
  const Model& model = chain.model;
  if (chain.state.count == model.capacity) return false;
  Atom atom = draw_shape(model, luck, model.widest_probe);
  Reading reading = read_height(chain, atom);
  atom[HEIGHT] = reading.height + reading.deviation * luck.normal();
  if (model.log_prior(atom) < IMPOSSIBLE / 2) return false;
  Change change;
  change.after.add(atom);
  return chain.attempt(luck, change, log_probe_ratio(model, atom, reading, chain.state.count));
}

OUTLINE bool withdraw(Chain& chain, Luck& luck) {
  int count = chain.state.count;
  if (count == 0) return false;
  Change change;
  chain.take(change, 1 + luck.below(count));
  const Atom& atom = change.before.atoms[0];
  if (atom[BREADTH] > chain.model.widest_probe) return false;
  Reading reading = read_height(chain, atom);
  return chain.attempt(luck, change, -log_probe_ratio(chain.model, atom, reading, count - 1));
}

}  // namespace lark
