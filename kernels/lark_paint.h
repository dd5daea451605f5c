// The kernels' shapes, and how an atom is added to the points under it.
#pragma once
#include "lark_model.h"

namespace lark {

constexpr float LOG_CUT = -12;  // a kernel is zero wherever it would be below exp(LOG_CUT)
constexpr int MAX_BIN_NODES = 16;

// Sorted times and the widths of their bins, padded to whole blocks.
struct Axis {
  const float *times, *bins;
  int points;

  INLINE Span all() const { return {0, points}; }

  // The blocks that may hold a time in [from, to].
  INLINE Span between(float from, float to) const {
    return {at_least(blocks_before(from) - 1, 0) * BLOCK, blocks_before(to) * BLOCK};
  }

  INLINE int blocks_before(float time) const {
    int found = 0;
    for (int left = points / BLOCK; left > 1; left -= left / 2)
      found += times[(found + left / 2) * BLOCK] < time ? left / 2 : 0;
    return found + (times[found * BLOCK] < time);
  }
};

INLINE Span hull(Span a, Span b) {
  if (a.begin >= a.end) return b;
  return b.begin >= b.end ? a : Span{at_most(a.begin, b.begin), at_least(a.end, b.end)};
}

INLINE Span overlap(Span a, Span b) { return {at_least(a.begin, b.begin), at_most(a.end, b.end)}; }

// log(1 + x), which keeps its relative accuracy at small x.
INLINE float log1p_f(float x) {
  float sum = at_least(1 + x, 1e-30f);
  return log_f(sum) + (x - (sum - 1)) * at_most(2 - sum, 1.0f) * (fabsf(x) < 0.1f);
}

// A kernel with its peak of 1 at z = 0, where z is time in widths.
struct Shape {
  float skew = 0, tail = 0, rise = 0.25f;  // the last is (1 - skew^2) / 4
  float first, last;                       // it is zero outside these

  template <Kernel KIND>
  INLINE float log_at(float z) const {
    if constexpr (KIND == GAUSSIAN) return -0.5f * z * z;
    if constexpr (KIND == LAPLACE) return -fabsf(z);
    if constexpr (KIND == BOX) return 0;
    float norris = -z * z / at_least(rise + skew * z, 1e-20f);
    if constexpr (KIND == GIG) {
      float h = at_least(skew / rise * z, -0.9999999f);
      float series = 0.5f - h * (1 / 3.0f - h * (0.25f - h * (0.2f - h * (1 / 6.0f))));
      float bend = fabsf(h) < 0.1f ? series : (h - log_f(1 + h)) / (h * h);
      return (1 - tail) * norris - 2 * tail / rise * z * z * bend;
    }
    return norris;
  }

  INLINE Shape(int kernel, const Atom& atom) {
    last = kernel == GAUSSIAN ? 4.9f : kernel == CUT_GAUSSIAN ? 2 : kernel == BOX ? 1 : -LOG_CUT;
    first = kernel == EXPONENTIAL ? 0 : -last;
    if (kernel < NORRIS) return;
    skew = at_most(1 / (1 + expf(-atom[SKEW])), 0.99999f);
    rise = (1 - skew) * (1 + skew) / 4;
    float middle = -LOG_CUT / 2 * skew;
    last = middle + sqrtf(square(middle) - LOG_CUT * rise);
    first = LOG_CUT * rise / last;
    if (kernel == NORRIS) return;
    tail = at_most(tanhf(atom[TAIL]), 0.999f);
    while (last < 1e7f && log_at<GIG>(last) > LOG_CUT) last *= 1.3f;
    while (first * skew > -rise && log_at<GIG>(first) > LOG_CUT) first *= 1.3f;
    first = at_least(first, -rise / skew);
  }
};

// Adds atoms to rows of (channel, point).
struct Painter {
  const Model& model;
  Axis axis;
  float narrowing;

  struct Band { float per_width, lead; };  // z = (time - the pulse's time) * per_width + lead

  INLINE Band band(const Atom& atom, int index) const {
    if (model.bands == 1) return {1 / atom[BREADTH], 0};
    float energy = model.log_energy[index], squeeze = exp_f(narrowing * energy);
    return {squeeze / atom[BREADTH], atom[LAG] * energy * squeeze};
  }

  INLINE Span reach(const Atom& atom, const Shape& shape, Band band) const {
    float width = 1 / band.per_width, slack = model.widest_bin / 2 + 2e-7f;
    return axis.between(atom[TIME] + (shape.first - band.lead) * width - slack,
                        atom[TIME] + (shape.last - band.lead) * width + slack);
  }

  OUTLINE Span span(const Atom& atom) const {
    if (atom.is_background) return axis.all();
    Shape shape(model.kernel, atom);
    Span found = {};
    for (int b = 0; b < model.bands; ++b) found = hull(found, reach(atom, shape, band(atom, b)));
    return found;
  }

  OUTLINE void clear(float* rows, Span span) const {
    for (int c = 0; c < model.channels; ++c, rows += axis.points)
      each_point(span, [=](int i) { rows[i] = 0; });
  }

  // Touches nothing outside `span`.
  OUTLINE void add(const Atom& atom, float factor, float* rows, Span span) const {
    if (atom.is_background) return add_background(atom, factor, rows);
    Shape shape(model.kernel, atom);
    auto share = [&](int b) { return b ? exp_f(atom[SHARES + b - 1]) : 1; };
    float total = 0;
    for (int b = 0; b < model.bands; ++b) total += share(b);

    for (int b = 0; b < model.bands; ++b) {
      Band own = band(atom, b);
      Span part = model.bands == 1 ? span : overlap(span, reach(atom, shape, own));
      for (int c = 0; c < model.channels; ++c) {
        float height = factor * atom[HEIGHT] * share(b) / total * model.response[c][b];
        if (height == 0) continue;
        Stroke stroke = {shape, own, atom[TIME], height, rows + c * axis.points, part};
        switch (model.kernel) {
          case GAUSSIAN: case CUT_GAUSSIAN: draw<GAUSSIAN>(stroke); break;
          case LAPLACE: case EXPONENTIAL: draw<LAPLACE>(stroke); break;
          case BOX: draw<BOX>(stroke); break;
          case NORRIS: draw<NORRIS>(stroke); break;
          default: draw<GIG>(stroke);
        }
      }
    }
  }

  OUTLINE void repaint(const Atom* atoms, int count, float* rows) const {
    clear(rows, axis.all());
    for (int j = 0; j <= count; ++j) add(atoms[j], 1, rows, span(atoms[j]));
  }

 private:
  struct Stroke { Shape shape; Band band; float time, height, *row; Span span; };

  // A kernel is averaged over each bin by the midpoint rule, at four nodes to a width.
  template <Kernel KIND>
  INLINE void draw(const Stroke stroke) const {
    float widths_in_bin = model.widest_bin * stroke.band.per_width;
    int nodes = 1 + int(at_most(4 * widths_in_bin, MAX_BIN_NODES - 1.0f));
    const float *times = axis.times, *bins = axis.bins;
    for (int node = 0; node < nodes; ++node) {
      float place = (node + 0.5f) / nodes - 0.5f, height = stroke.height / nodes;
      each_point(stroke.span, [&](int i) {
        float z = (times[i] - stroke.time + place * bins[i]) * stroke.band.per_width;
        z += stroke.band.lead;
        float log_value = stroke.shape.template log_at<KIND>(z);
        bool inside = (z >= stroke.shape.first) & (z <= stroke.shape.last) & (log_value > LOG_CUT);
        float value = KIND == BOX ? 1 : exp_f(at_least(log_value, LOG_CUT));
        stroke.row[i] += (inside ? height : 0) * value;
      });
    }
  }

  INLINE void add_background(const Atom& atom, float factor, float* rows) const {
    const float* times = axis.times;
    for (int c = 0; c < model.channels; ++c, rows += axis.points) {
      float left = factor * atom[LEVELS + c];
      float slope = model.trend ? factor * atom[LEVELS + model.channels + c] - left : 0;
      each_point(axis.all(), [=](int i) {
        rows[i] += left + slope * at_most(at_least(times[i] + 0.5f, 0.0f), 1.0f);
      });
    }
  }
};

}  // namespace lark
