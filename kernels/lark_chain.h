// A chain's state, and the one way in which every move changes it.
//
// A lane reads and writes only its own points of each row, so rows need no syncs. Atoms are
// shared: lane 0 writes them, between two syncs.
#pragma once
#include "lark_noise.h"

namespace lark {

constexpr int MAX_GROUP = 6;
constexpr float SOLITUDE = 0.02f;  // the affinity of taking no further partner

// Everything but the atoms. Mirrors STATE in gpumix/lark/curve/records.py.
struct State {
  int count;  // of pulses, which are atoms 1 to count; atom 0 is the background
  float narrowing, log_precision[MAX_CHANNELS];
};

struct Data { const float *values, *weights; };  // each (channel, point)

struct Group {
  int size = 0;
  Atom atoms[MAX_GROUP];

  INLINE void add(const Atom& atom) { atoms[size++] = atom; }
};

// A proposal: the atoms `before`, which lie at `places`, give way to the atoms `after`.
struct Change {
  int places[MAX_GROUP];
  Group before, after;
  Span span;

  INLINE bool takes(int place) const {
    bool found = false;
    for (int g = 0; g < before.size; ++g) found |= places[g] == place;
    return found;
  }
};

struct Chain {
  const Model& model;
  Axis axis;
  Data data;
  State state;
  Atom* atoms;
  float *curve, *shift;  // each (channel, point): the mean, and what a proposal adds to it
  float* slopes;         // (slope, point): room for those of one pulse in one band
  float power;           // of the likelihood: the model's, and less early in the warm-up

  INLINE Painter painter() const { return {model, axis, state.narrowing}; }

  INLINE void take(Change& change, int place) const {
    change.places[change.before.size] = place;
    change.before.add(atoms[place]);
  }

  INLINE float log_prior_ratio(const Change& change) const {
    float sum = 0;
    for (int g = 0; g < change.after.size; ++g) sum += model.log_prior(change.after.atoms[g]);
    for (int g = 0; g < change.before.size; ++g) sum -= model.log_prior(change.before.atoms[g]);
    if (change.after.size > change.before.size) sum += model.log_crowding(state.count);
    if (change.after.size < change.before.size) sum -= model.log_crowding(state.count - 1);
    return sum;
  }

  // Calls `visit` with each channel's likelihood, its index and `span` within its row.
  template <class Visit>
  INLINE void each_channel(Span span, Visit visit) const {
    for (int c = 0; c < model.channels; ++c)
      with_likelihood(model, state.log_precision[c], [&](auto noise) {
        visit(noise, c, Span{c * axis.points + span.begin, c * axis.points + span.end});
        return 0;
      });
  }

  // The log likelihood ratio of adding `shift` to the curve.
  OUTLINE float gain(Span span) const {
    float sum = 0;
    each_channel(span, [&](auto noise, int, Span row) {
      sum += sum_points(row, [&](int i) INLINED {
        return noise.gain(data.values[i], data.weights[i], curve[i], shift[i]);
      });
    });
    return power * sum;
  }

  // The same for a whole new curve in `shift`, which becomes its difference from the old.
  INLINE float gain_of_repainting() const {
    each_point({0, model.channels * axis.points}, [&](int i) { shift[i] -= curve[i]; });
    return gain(axis.all());
  }

  OUTLINE void paint_shift(Change& change) const {
    Painter brush = painter();
    Span before[MAX_GROUP], after[MAX_GROUP], whole = {};
    for (int g = 0; g < change.before.size; ++g)
      whole = hull(whole, before[g] = brush.span(change.before.atoms[g]));
    for (int g = 0; g < change.after.size; ++g)
      whole = hull(whole, after[g] = brush.span(change.after.atoms[g]));
    brush.clear(shift, change.span = whole);
    for (int g = 0; g < change.before.size; ++g)
      brush.add(change.before.atoms[g], -1, shift, before[g]);
    for (int g = 0; g < change.after.size; ++g)
      brush.add(change.after.atoms[g], 1, shift, after[g]);
  }

  // Paints the shift, and returns the log ratio of the posteriors.
  INLINE float weigh(Change& change) const {
    float log_ratio = log_prior_ratio(change);
    if (!(log_ratio > IMPOSSIBLE / 2)) return IMPOSSIBLE;
    paint_shift(change);
    return log_ratio + gain(change.span);
  }

  INLINE void apply_shift(Span span) {
    for (int c = 0, row = 0; c < model.channels; ++c, row += axis.points)
      each_point(span, [&](int i) { curve[row + i] += shift[row + i]; });
  }

  // The number of atoms changes by at most one.
  OUTLINE void commit(const Change& change) {
    int before = change.before.size, after = change.after.size;
    apply_shift(change.span);
    team_sync();
    if (lane() == 0) {
      for (int g = 0; g < after; ++g)
        atoms[g < before ? change.places[g] : state.count + 1] = change.after.atoms[g];
      if (after < before) atoms[change.places[after]] = atoms[state.count];
    }
    team_sync();
    state.count += after - before;
  }

  // `log_proposal_ratio` is the density of the way back over that of the way here.
  INLINE bool attempt(Luck& luck, Change& change, float log_proposal_ratio) {
    bool accepted = luck.accepts(weigh(change) + log_proposal_ratio);
    if (accepted) commit(change);
    return accepted;
  }

  // High for a partner that can stand in for the anchor: near it, as wide, and not negligible.
  INLINE float affinity(const Atom& anchor, const Atom& partner) const {
    float spread = square(anchor[BREADTH]) + square(partner[BREADTH]);
    float distance = 1 + square(anchor[TIME] - partner[TIME]) / (2 * spread);
    float size = fabsf(partner[HEIGHT]), small = fabsf(anchor[HEIGHT]) / 4 + 4 * model.min_height;
    return anchor[BREADTH] * partner[BREADTH] * size / (spread * square(distance) * (size + small));
  }

  // The total affinity of `anchor` for solitude and for the atoms that `change` leaves alone.
  OUTLINE float outside_affinity(const Atom& anchor, const Change& change) const {
    float sum = 0;
    for (int j = lane(); j <= state.count; j += WIDTH)
      if (!change.takes(j)) sum += affinity(anchor, atoms[j]);
    return SOLITUDE + team_sum(sum);
  }

  // Takes partners for the first atom, in proportion to their affinity, until solitude is drawn.
  OUTLINE void recruit(Luck& luck, Change& change, int limit) const {
    const Atom& anchor = change.before.atoms[0];
    for (int size = 1; change.before.size == size && size < limit; ++size) {
      float left = luck.uniform() * outside_affinity(anchor, change);
      for (int j = 0; j <= state.count && left >= 0; ++j)
        if (!change.takes(j) && (left -= affinity(anchor, atoms[j])) < 0) take(change, j);
    }
  }

  // The chance that `recruit` gathers `group`, which is one side of `change`.
  OUTLINE float log_recruiting_chance(const Group& group, const Change& change, int limit) const {
    if (limit == 1) return 0;
    float total = outside_affinity(group.atoms[0], change);
    float sum = group.size < limit ? log_f(SOLITUDE / total) : 0;
    for (int g = group.size - 1; g > 0; --g) {
      float own = affinity(group.atoms[0], group.atoms[g]);
      total += own;
      sum += log_f(at_least(own / total, 1e-37f));
    }
    return sum;
  }

  INLINE float log_recruiting_ratio(const Change& change, int limit) const {
    return log_recruiting_chance(change.after, change, limit) -
           log_recruiting_chance(change.before, change, limit);
  }
};

}  // namespace lark
