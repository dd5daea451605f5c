// The slide, a move that takes the posterior of a group of overlapping atoms to be Gaussian.
//
// Gauss and Newton's linearisation would be exact if the curve were linear in the coordinates and
// the noise Gaussian. It only ever proposes, so its errors cost time and never bias the draws.
#pragma once
#include "lark_jumps.h"

namespace lark {

constexpr int MAX_UNKNOWNS = 32;

// Shared by a team.
struct Quadratic {
  // Below the diagonal, the Cholesky factor L of the precision. The row after the last unknown's
  // holds the inverse of L times the gradient.
  double lower[MAX_UNKNOWNS + 1][MAX_UNKNOWNS];
  double diagonal[MAX_UNKNOWNS];
};

class Approximation {
  Chain& chain;
  Quadratic& local;
  float* rows;  // (unknown + 2, channel, point)
  int size = 0;
  struct Unknown { int atom, coordinate; Span span; } unknowns[MAX_UNKNOWNS + 1];

  INLINE float* row(int index) const {
    return rows + i64(index) * chain.model.channels * chain.axis.points;
  }

  template <class Visit>
  INLINE void each_value(Span span, Visit visit) const {
    for (int c = 0, start = 0; c < chain.model.channels; ++c, start += chain.axis.points)
      each_point({start + span.begin, start + span.end}, visit);
  }

  // Fills the row after the unknowns' with residuals, and the next with what standardised them.
  OUTLINE void standardise(Span span, bool shifted) {
    float *residual = row(size), *root = row(size + 1), power = chain.power;
    const float *curve = chain.curve, *shift = chain.shift;
    Data data = chain.data;
    chain.each_channel(span, [&](auto noise, int, Span own) {
      each_point(own, [&](int i) {
        float change = shift[i], mean = curve[i] + (shifted ? change : 0);
        root[i] = sqrtf(power * noise.information(data.weights[i], mean));
        residual[i] = root[i] * (data.values[i] - mean);
      });
    });
  }

  // Fills the rows of one atom's unknowns, [first, last), with the curve's standardised slopes.
  OUTLINE void differentiate(const Atom& atom, int first, int last) {
    Painter brush = chain.painter();
    Span span = unknowns[first].span;
    const float* root = row(size + 1);
    for (int u = first; u < last; ++u) brush.clear(row(u), span);
    if (atom.is_background) {
      for (int u = first; u < last; ++u) {
        Atom unit = {{}, true};
        unit[unknowns[u].coordinate] = 1;
        float* slope = row(u);
        brush.add(unit, 1, slope, span);
        each_value(span, [=](int i) { slope[i] *= root[i]; });
      }
      return;
    }
    int points = chain.axis.points;
    brush.each_band_of_slopes(atom, span, chain.slopes, [&](const auto& stroke, auto lever_of) {
      for (int c = 0; c < chain.model.channels; ++c) {
        float response = chain.model.response[c][stroke.index];
        for (int u = first; u < last && response != 0; ++u) {
          Painter::Lever lever = lever_of(unknowns[u].coordinate);
          const float *slope = chain.slopes + lever.slope * points, *own = root + c * points;
          float *sum = row(u) + c * points, factor = response * lever.factor;
          each_point(stroke.span, [=](int i) { sum[i] += factor * slope[i] * own[i]; });
        }
      }
    });
  }

  INLINE float product(int a, int b) const {
    Span span = overlap(unknowns[a].span, unknowns[b].span);
    if (span.begin >= span.end) return 0;
    const float *left = row(a), *right = row(b);
    float sum = 0;
    for (int c = 0, start = 0; c < chain.model.channels; ++c, start += chain.axis.points)
      sum += sum_points({start + span.begin, start + span.end},
                        [=](int i) { return left[i] * right[i]; });
    return sum;
  }

  INLINE void factorise() {
    for (int b = 0; b < size; ++b) {
      auto reduced = [&](int a) {
        double entry = local.lower[a][b];
        for (int k = 0; k < b; ++k) entry -= local.lower[a][k] * local.lower[b][k];
        return entry;
      };
      double pivot = sqrt(at_least(reduced(b), 1e-7 * local.lower[b][b])), inverse = 1 / pivot;
      for (int a = b + 1 + lane(); a <= size; a += WIDTH) local.lower[a][b] = reduced(a) * inverse;
      if (lane() == 0) local.diagonal[b] = pivot;
      team_sync();
    }
  }

 public:
  INLINE Approximation(Chain& chain, Quadratic& local, float* rows)
      : chain(chain), local(local), rows(rows) {}

  // If `shifted`, the group is the one that the chain's `shift` would bring in.
  OUTLINE void linearise(const Group& group, bool shifted) {
    Span whole = {};
    size = 0;
    for (int g = 0; g < group.size; ++g) {
      Span span = chain.painter().span(group.atoms[g]);
      u32 moving = group.atoms[g].is_background ? chain.model.levels() : chain.model.smooth;
      for (int d = 0; moving >> d; ++d)
        if (has(moving, d)) unknowns[size++] = {g, d, span};
      whole = hull(whole, span);
    }
    unknowns[size] = {-1, 0, whole};
    standardise(whole, shifted);
    for (int first = 0, u = 1; u <= size; ++u)
      if (unknowns[u].atom != unknowns[first].atom) {
        differentiate(group.atoms[unknowns[first].atom], first, u);
        first = u;
      }

    team_sync();
    for (int b = 0; b < size; ++b) {
      const Atom& atom = group.atoms[unknowns[b].atom];
      int d = unknowns[b].coordinate;
      // Where the data are silent, this keeps a step within the reach of the linear model.
      float restraint = (d < SKEW ? 6 : 1) / square(chain.model.scale(atom, d));
      for (int a = b; a <= size; ++a) {
        double entry = product(a, b);
        if (a == b) entry += 1e-6 * entry + restraint;
        if (a == size) entry += chain.model.log_prior_slope(atom, d);
        if (lane() == 0) local.lower[a][b] = entry;
      }
    }
    team_sync();
    factorise();
  }

  // In what follows, `from` is the group that was linearised last. A draw goes `stride` of the way
  // to the peak, with the noise that keeps the Gaussian invariant: at 1 it forgets its start.
  OUTLINE Group draw(Luck& luck, Group from, float stride) const {
    double steps[MAX_UNKNOWNS];
    float spread = sqrtf(stride * (2 - stride));
    for (int u = size - 1; u >= 0; --u) {
      double rest = stride * local.lower[size][u] + spread * luck.normal();
      for (int k = u + 1; k < size; ++k) rest -= local.lower[k][u] * steps[k];
      steps[u] = rest / local.diagonal[u];
      from.atoms[unknowns[u].atom][unknowns[u].coordinate] += steps[u];
    }
    return from;
  }

  OUTLINE float log_density(const Group& from, const Group& to, float stride) const {
    double steps[MAX_UNKNOWNS], sum = 0, variance = stride * (2 - stride);
    for (int u = size - 1; u >= 0; --u) {
      int g = unknowns[u].atom, d = unknowns[u].coordinate;
      steps[u] = double(to.atoms[g][d]) - from.atoms[g][d];
      double miss = local.diagonal[u] * steps[u] - stride * local.lower[size][u];
      for (int k = u + 1; k < size; ++k) miss += local.lower[k][u] * steps[k];
      sum += log_f(local.diagonal[u]) - square(miss) / (2 * variance);
    }
    return sum;
  }
};

// A kernel's edge has no slope to follow. So it is nudged, and the rest is drawn afresh to suit.
OUTLINE bool slide_edge(Chain& chain, Luck& luck, Approximation& near, Change& change, int limit) {
  const Model& model = chain.model;
  u32 edges = model.free & ~model.smooth;
  Change midway = change;
  midway.after = change.before;
  Nudge step = nudge(model, luck, midway.after.atoms[0], edges);
  if (model.log_prior(midway.after.atoms[0]) < IMPOSSIBLE / 2) return false;
  chain.paint_shift(midway);
  near.linearise(midway.after, true);
  change.after = near.draw(luck, midway.after, 1);
  float log_ratio = chain.weigh(change) - near.log_density(midway.after, change.after, 1);
  if (!(log_ratio > IMPOSSIBLE / 2)) return false;
  log_ratio += step.log_jacobian;
  if (step.coordinate == TIME) {  // its step is in widths, and an exponential's has been redrawn
    float stretch = change.after.atoms[0][BREADTH] / change.before.atoms[0][BREADTH];
    log_ratio += log_normal_density(step.deviate, stretch) - log_normal_density(step.deviate, 1);
  }

  midway.after = change.after;
  for (int d = 0; edges >> d; ++d)
    if (has(edges, d)) midway.after.atoms[0][d] = change.before.atoms[0][d];
  chain.paint_shift(midway);
  near.linearise(midway.after, true);
  log_ratio += near.log_density(midway.after, change.before, 1);
  if (!luck.accepts(log_ratio + chain.log_recruiting_ratio(change, limit))) return false;
  chain.paint_shift(change);
  chain.commit(change);
  return true;
}

// Slides a group along the ridges that the data leave between its atoms.
OUTLINE bool slide(Chain& chain, Luck& luck, Approximation& near) {
  int limit = 1 + luck.below(chain.model.group_limit);
  float stride = at_most(luck.between(0.03f, 1.5f), 1.0f);
  Change change;
  chain.take(change, luck.below(chain.state.count + 1));
  chain.recruit(luck, change, limit);
  if (chain.model.free != chain.model.smooth && change.places[0] > 0 && luck.below(4))
    return slide_edge(chain, luck, near, change, limit);

  near.linearise(change.before, false);
  change.after = near.draw(luck, change.before, stride);
  float log_ratio = chain.weigh(change);
  if (!(log_ratio > IMPOSSIBLE / 2)) return false;
  log_ratio -= near.log_density(change.before, change.after, stride);
  near.linearise(change.after, true);
  log_ratio += near.log_density(change.after, change.before, stride);
  bool accepted = luck.accepts(log_ratio + chain.log_recruiting_ratio(change, limit));
  if (accepted) chain.commit(change);
  return accepted;
}

}  // namespace lark
