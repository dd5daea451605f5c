// One iteration of one rung, and the swaps between the rungs of a thinning ladder.
#pragma once
#include "lark_boxes.h"
#include "lark_flight.h"
#include "lark_probe.h"
#include "lark_slide.h"

namespace lark {

enum Move : int {
  BIRTH, DEATH, SPLIT, MERGE, UPDATE, SLIDE,
  PRECISION, NARROWING, SWAP, FLIGHT, PROBE, WITHDRAW, REWIRE, MOVES
};

constexpr int MOVES_PER_NOISE_STEP = 400;  // with many pulses, the noise would else lag behind

// Belongs to a rung, and stays there in a swap. Mirrors LEDGER in gpumix/lark/curve/records.py.
struct Ledger {
  i64 moves;  // in one iteration
  i64 tried[MOVES], accepted[MOVES];

  INLINE void note(Move move, bool outcome) {
    if (lane() == 0) ++tried[move], accepted[move] += outcome;
  }
};

struct Candidate { const float* curve; float log_precision; };

// How much likelier channel c of the chain's data is under `proposed` than under `current`.
OUTLINE float log_likelihood_ratio(const Chain& chain, int c, Candidate proposed,
                                   Candidate current) {
  Data data = chain.data;
  int start = c * chain.axis.points;
  return chain.power * with_likelihood(chain.model, proposed.log_precision, [&](auto noise) {
    auto current_noise = noise;
    current_noise.precision = exp_f(current.log_precision);
    return sum_points({start, start + chain.axis.points}, [&](int i) INLINED {
      return noise.log_density(data.values[i], data.weights[i], proposed.curve[i]) -
             current_noise.log_density(data.values[i], data.weights[i], current.curve[i]);
    });
  });
}

OUTLINE float log_likelihood(const Chain& chain) {
  float sum = 0;
  chain.each_channel(chain.axis.all(), [&](auto noise, int, Span row) {
    sum += sum_points(row, [&](int i) INLINED {
      return noise.log_density(chain.data.values[i], chain.data.weights[i], chain.curve[i]);
    });
  });
  return chain.model.power * sum;
}

INLINE float log_normal_ratio(float proposed, float current, float centre, float spread) {
  return (square(current - centre) - square(proposed - centre)) / (2 * square(spread));
}

INLINE bool update_precision(Chain& chain, Luck& luck, int c, bool bold) {
  const Model& model = chain.model;
  // Bold steps are for the warm-up, and for counts, which may say next to nothing about r.
  float timid = 3.5f / sqrtf(chain.power * chain.axis.points);
  float step = bold ? luck.between(timid, 5) : timid;
  float current = chain.state.log_precision[c], proposed = current + step * luck.normal();
  if (proposed > model.max_log_precision) return false;
  bool accepted = luck.accepts(
      log_likelihood_ratio(chain, c, {chain.curve, proposed}, {chain.curve, current}) +
      log_normal_ratio(proposed, current, model.precision_centre[c], model.precision_spread));
  if (accepted) chain.state.log_precision[c] = proposed;
  return accepted;
}

INLINE bool update_narrowing(Chain& chain, Luck& luck) {
  const Model& model = chain.model;
  float step = luck.between(0.02f, 2) * model.narrowing_spread;
  float current = chain.state.narrowing, proposed = current + step * luck.normal();
  Painter{model, chain.axis, proposed}.repaint(chain.atoms, chain.state.count, chain.shift);
  bool accepted = luck.accepts(
      chain.gain_of_repainting() +
      log_normal_ratio(proposed, current, model.narrowing_centre, model.narrowing_spread));
  if (accepted) chain.apply_shift(chain.axis.all()), chain.state.narrowing = proposed;
  return accepted;
}

// The randomness of one iteration of one rung.
struct Turn {
  u64 key;
  u32 iteration, chain, rung;

  INLINE Luck luck(u32 move) const { return {{key, {0, move, iteration, chain << 8 | rung}}}; }
  INLINE Luck for_whole_curve() const { return luck(~0u); }
  INLINE Luck for_swap() const { return luck(~1u); }
};

INLINE Move choose_move(const Model& model, Luck& luck) {
  float level = luck.uniform();
  if ((level -= model.slide_share) < 0) return SLIDE;
  if ((level -= model.birth_share) < 0) return luck.below(2) ? BIRTH : DEATH;
  if ((level -= model.split_share) < 0) return luck.below(2) ? SPLIT : MERGE;
  return UPDATE;
}

// The curve is painted afresh, so rounding never builds up and a run can be cut anywhere.
OUTLINE void sweep(Chain& chain, Turn turn, int moves, Ledger& ledger, Quadratic& local,
                   float* rows, Flyer* flyers) {
  const Model& model = chain.model;
  Approximation near(chain, local, rows);
  chain.painter().repaint(chain.atoms, chain.state.count, chain.curve);
  for (int move = 0; move < moves; ++move) {
    Luck luck = turn.luck(move);
    switch (choose_move(model, luck)) {
      case BIRTH: ledger.note(BIRTH, birth(chain, luck)); break;
      case DEATH: ledger.note(DEATH, death(chain, luck)); break;
      case SPLIT: ledger.note(SPLIT, split(chain, luck)); break;
      case MERGE: ledger.note(MERGE, merge(chain, luck)); break;
      case SLIDE: ledger.note(SLIDE, slide(chain, luck, near)); break;
      default: ledger.note(UPDATE, update(chain, luck));
    }
    for (int each = 0; each < model.probes_per_move; ++each)
      if (luck.below(2)) ledger.note(PROBE, probe(chain, luck));
      else ledger.note(WITHDRAW, withdraw(chain, luck));
    for (int each = 0; each < model.rewires_per_move; ++each)
      ledger.note(REWIRE, Boxes(chain).rewire(luck));
  }
  Luck luck = turn.for_whole_curve();
  if (model.flight_steps) ledger.note(FLIGHT, Flight(chain, flyers, rows).fly(luck));
  if (model.noise != POISSON)
    for (int step = 0; step < 2 + moves / MOVES_PER_NOISE_STEP; ++step)
      for (int c = 0; c < model.channels; ++c)
        ledger.note(PRECISION, update_precision(chain, luck, c, step % 4 == 0));
  if (model.bands > 1) ledger.note(NARROWING, update_narrowing(chain, luck));
}

// The rungs share a prior, so only the likelihoods enter. Leaves both curves out of date.
OUTLINE bool swap_rungs(Chain& cold, Chain& thin, Luck luck) {
  float log_ratio = 0;
  for (int c = 0; c < cold.model.channels; ++c) {
    Candidate rising = {cold.curve, cold.state.log_precision[c]};
    Candidate falling = {thin.curve, thin.state.log_precision[c]};
    log_ratio += log_likelihood_ratio(cold, c, falling, rising);
    log_ratio += log_likelihood_ratio(thin, c, rising, falling);
  }
  if (!luck.accepts(log_ratio)) return false;
  auto exchange = [](auto& a, auto& b) { auto held = a; a = b, b = held; };
  for (int j = lane(); j <= at_least(cold.state.count, thin.state.count); j += WIDTH)
    exchange(cold.atoms[j], thin.atoms[j]);
  exchange(cold.state, thin.state);
  return true;
}

}  // namespace lark
