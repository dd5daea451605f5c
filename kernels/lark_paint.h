// The kernels' shapes, and how an atom is added to the points under it.
#pragma once
#include "lark_model.h"

namespace lark {

constexpr float LOG_CUT = -12;  // a kernel is zero wherever it would be below exp(LOG_CUT)
constexpr int MAX_BIN_NODES = 16;
constexpr int STRETCH = 32;  // points; a multiple of every BLOCK

// Sorted times, the widths of their bins, and the widest bin in each one's stretch.
struct Axis {
  const float *times, *bins, *widest;
  int points;

  INLINE Span all() const { return {0, points}; }

  // From 0 at the first of the data to 1 at the last.
  INLINE float progress(int i) const { return at_most(at_least(times[i] + 0.5f, 0.0f), 1.0f); }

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

// In one band, the slope of a pulse along any coordinate is a multiple of one of these rows. They
// are in the order of the coordinates.
enum Slope : int { BY_HEIGHT, BY_TIME, BY_BREADTH, BY_SKEW, BY_TAIL, SLOPES };

template <Kernel KIND>
struct Formula { static constexpr Kernel kind = KIND; };

// Calls `work` with the kernel's formula, so that its loops hold no branch.
template <class Work>
INLINE void with_formula(int kernel, Work work) {
  switch (kernel) {
    case GAUSSIAN: case CUT_GAUSSIAN: return work(Formula<GAUSSIAN>{});
    case LAPLACE: case EXPONENTIAL: return work(Formula<LAPLACE>{});
    case BOX: return work(Formula<BOX>{});
    case NORRIS: return work(Formula<NORRIS>{});
    default: return work(Formula<GIG>{});
  }
}

// A kernel with its peak of 1 at z = 0, where z is time in widths.
struct Shape {
  float skew = 0, tail = 0, rise = 0.25f;  // the last is (1 - skew^2) / 4
  float first, last;                       // it is zero outside these
  float onset;                             // or would be before this, were it not cut off

  template <Kernel KIND>
  INLINE float log_at(float z) const {
    if constexpr (KIND == GAUSSIAN) return -0.5f * z * z;
    if constexpr (KIND == LAPLACE) return -fabsf(z);
    if constexpr (KIND == BOX) return 0;
    float norris = -z * ratio(z);
    return KIND == GIG ? (1 - tail) * norris - 2 * tail * bend(z) : norris;
  }

  // The slopes of `log_at`: by z, and by the atom's own coordinates.
  template <Kernel KIND>
  INLINE float by_z(float z) const {
    if constexpr (KIND == GAUSSIAN) return -z;
    if constexpr (KIND == LAPLACE) return z < 0 ? 1 : -1;
    if constexpr (KIND == BOX) return 0;
    float r = ratio(z), norris = r * (skew * r - 2);
    return KIND == GIG ? (1 - tail) * norris - 2 * tail * r : norris;
  }

  template <Kernel KIND>
  INLINE float by_skew(float z) const {
    float r = ratio(z), norris = r * r * (z - skew / 2) * (skew * (1 - skew));
    if constexpr (KIND != GIG) return norris;
    float lean = square(skew) / (2 * rise), bent = z * r * (1 + lean) - bend(z) * (2 + lean);
    return (1 - tail) * norris - 2 * tail * (1 - skew) * bent;
  }

  INLINE float by_tail(float z) const { return (1 - square(tail)) * (z * ratio(z) - 2 * bend(z)); }

  INLINE float onset_by_skew() const { return (skew / 2 - onset) * (1 - skew); }

  INLINE float ratio(float z) const { return z / at_least(rise + skew * z, 1e-20f); }

  INLINE float bend(float z) const {
    float h = at_least(skew / rise * z, -0.9999999f);
    float series = 0.5f - h * (1 / 3.0f - h * (0.25f - h * (0.2f - h * (1 / 6.0f))));
    float exact = (h - log_f(1 + h)) / at_least(h * h, 1e-3f);
    return z * z / rise * (fabsf(h) < 0.1f ? series : exact);
  }

  INLINE Shape(int kernel, const Atom& atom) {
    last = kernel == GAUSSIAN ? 4.9f : kernel == CUT_GAUSSIAN ? 2 : kernel == BOX ? 1 : -LOG_CUT;
    onset = first = kernel == EXPONENTIAL ? 0 : -last;
    if (kernel < NORRIS) return;
    skew = at_most(1 / (1 + expf(-atom[SKEW])), 0.99999f);
    rise = (1 - skew) * (1 + skew) / 4;
    onset = -rise / at_least(skew, 1e-6f);
    float middle = -LOG_CUT / 2 * skew;
    last = middle + sqrtf(square(middle) - LOG_CUT * rise);
    first = LOG_CUT * rise / last;
    if (kernel == NORRIS) return;
    tail = at_most(tanhf(atom[TAIL]), 0.999f);
    while (last < 1e7f && log_at<GIG>(last) > LOG_CUT) last *= 1.3f;
    while (first * skew > -rise && log_at<GIG>(first) > LOG_CUT) first *= 1.3f;
    first = at_least(first, onset);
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

  // As good for painting, which finds each of several bands' own span anyway.
  INLINE Span loose_span(const Atom& atom) const {
    return model.bands > 1 ? axis.all() : span(atom);
  }

  OUTLINE void clear(float* rows, Span span) const {
    for (int c = 0; c < model.channels; ++c, rows += axis.points)
      each_point(span, [=](int i) { rows[i] = 0; });
  }

  // Touches nothing outside `span`.
  OUTLINE void add(const Atom& atom, float factor, float* rows, Span span) const {
    if (atom.is_background) return add_background(atom, factor, rows);
    each_stroke(atom, span, [&](const Stroke& stroke) {
      for (int c = 0; c < model.channels; ++c) {
        float height = factor * atom[HEIGHT] * stroke.share * model.response[c][stroke.index];
        if (height != 0) trace<false>(stroke, height, rows + c * axis.points);
      }
    });
  }

  // A pulse in one band.
  struct Stroke {
    Shape shape;
    Band band;
    int index;
    float time, share;
    Span span;
  };

  // Along one coordinate, a band's slope is `factor` times one of the rows of slopes.
  struct Lever { int slope; float factor; };

  // For each band of a pulse, fills the (slope, point) rows `slopes` and calls `visit` with the
  // stroke and with a function from a coordinate to its lever.
  template <class Visit>
  INLINE void each_band_of_slopes(const Atom& atom, Span span, float* slopes, Visit visit) const {
    Shares shares(model, atom);
    each_stroke(atom, span, [&](const Stroke& stroke) {
      trace<true>(stroke, 1, slopes);
      float height = atom[HEIGHT] * stroke.share, per_width = stroke.band.per_width;
      visit(stroke, [&](int d) -> Lever {
        if (d == HEIGHT) return {BY_HEIGHT, stroke.share};
        if (d == TIME) return {BY_TIME, -height * per_width};
        if (d == BREADTH) return {BY_BREADTH, -height / atom[BREADTH]};
        if (d < LAG) return {d, height};
        if (d == LAG)
          return {BY_TIME, height * model.log_energy[stroke.index] * per_width * atom[BREADTH]};
        int band = d - SHARES + 1;
        return {BY_HEIGHT, height * ((band == stroke.index) - shares.of[band])};
      });
    });
  }

  OUTLINE void repaint(const Atom* atoms, int count, float* rows) const {
    clear(rows, axis.all());
    for (int j = 0; j <= count; ++j) add(atoms[j], 1, rows, loose_span(atoms[j]));
  }

 private:
  struct Shares {
    float of[MAX_CHANNELS] = {1};

    INLINE Shares(const Model& model, const Atom& atom) {
      if (model.bands == 1) return;
      float total = 1;
      for (int b = 1; b < model.bands; ++b) total += of[b] = exp_f(atom[SHARES + b - 1]);
      for (int b = 0; b < model.bands; ++b) of[b] /= total;
    }
  };

  template <class Visit>
  INLINE void each_stroke(const Atom& atom, Span span, Visit visit) const {
    Shape shape(model.kernel, atom);
    Shares shares(model, atom);
    for (int b = 0; b < model.bands; ++b) {
      Band own = band(atom, b);
      Span part = model.bands == 1 ? span : overlap(span, reach(atom, shape, own));
      if (part.begin < part.end) visit(Stroke{shape, own, b, atom[TIME], shares.of[b], part});
    }
  }

  // Adds `height` times the kernel to a row, or else fills the rows of its slopes. A kernel is
  // averaged over each bin by the midpoint rule, at four nodes or more to a width.
  template <bool SLOPED>
  OUTLINE void trace(const Stroke& stroke, float height, float* rows) const {
    auto nodes_in = [&](float bin) {
      return 1 + int(at_most(4 * bin * stroke.band.per_width, MAX_BIN_NODES - 1.0f));
    };
    bool varies = nodes_in(model.widest_bin) > 1;
    int clipped = clipped_until(stroke);
    for (Span run = stroke.span; run.begin < stroke.span.end; run = {run.end, stroke.span.end}) {
      if (run.begin < clipped) run.end = clipped;
      int nodes = varies ? nodes_in(axis.widest[run.begin]) : 1;
      for (int i = (run.begin / STRETCH + 1) * STRETCH; varies && i < run.end; i += STRETCH)
        if (nodes_in(axis.widest[i]) != nodes) run.end = i;
      with_formula(model.kernel, [&](auto formula) {
        constexpr Kernel KIND = decltype(formula)::kind;
        for (int node = 0; node < nodes; ++node)
          if (run.begin < clipped)
            trace_node<KIND, SLOPED, true>(stroke, run, node, nodes, height, rows);
          else
            trace_node<KIND, SLOPED, false>(stroke, run, node, nodes, height, rows);
      });
    }
  }

  // From here on, no bin holds a jump or a steep rise of the kernel.
  INLINE int clipped_until(const Stroke& stroke) const {
    int end = stroke.span.begin, kernel = model.kernel;
    if (model.widest_bin == 0 || kernel == GAUSSIAN || kernel == LAPLACE) return end;
    if (kernel == BOX || kernel == CUT_GAUSSIAN) return stroke.span.end;
    float start = stroke.time + (stroke.shape.onset - stroke.band.lead) / stroke.band.per_width;
    while (end < stroke.span.end && axis.times[end] < start + model.widest_bin / 2) end += BLOCK;
    return end;
  }

  // A steep rise would slip between nodes, and the curve would jump as a pulse moved. So a node
  // covers only what lies within the kernel of its part of the bin.
  // GCC stops vectorising this loop if it holds a struct, or selects on the result of a select.
  template <Kernel KIND, bool SLOPED, bool CLIPPED>
  INLINE void trace_node(const Stroke stroke, Span run, int node, int nodes, float height,
                         float* rows) const {
    const float *times = axis.times, *bins = axis.bins;
    const Shape shape = stroke.shape;
    float per_width = stroke.band.per_width, lead = stroke.band.lead, part = 1.0f / nodes;
    float place = (node + 0.5f) * part - 0.5f, onset_by_skew = shape.onset_by_skew();
    int points = axis.points, fresh = node == 0;
    each_point(run, [&](int i) INLINED {
      float z = (times[i] - stroke.time + place * bins[i]) * per_width + lead;
      float weight = part;
      float opening = 0;  // the weight's slope by z, where the kernel starts within the part
      if constexpr (CLIPPED) {
        float size = at_least(bins[i] * (per_width * part), 1e-20f), per_size = 1 / size;
        z -= size / 2;
        float from = at_least((shape.onset - z) * per_size, 0.0f);
        float to = at_most((shape.last - z) * per_size, 1.0f);
        weight = (to - from) * part;
        opening = from > 0 ? per_size * part : 0;
        z += (from + to) / 2 * size;
      }
      float log_value = shape.log_at<KIND>(z);
      bool inside = (z >= shape.first) & (z <= shape.last) & (log_value > LOG_CUT);
      float kernel = KIND == BOX ? 1 : exp_f(at_least(log_value, LOG_CUT));
      kernel *= inside ? height : 0;
      float value = kernel * weight;
      if constexpr (!SLOPED) rows[i] += value;
      else {
        z = inside ? z : 0;  // elsewhere the slope of the log may be infinite
        float inner = value * shape.by_z<KIND>(z);
        float by_onset = (opening > 0 ? 0.5f : 0) * inner - kernel * opening;
        tally(rows + BY_HEIGHT * points + i, fresh, value);
        tally(rows + BY_TIME * points + i, fresh, inner - by_onset);
        tally(rows + BY_BREADTH * points + i, fresh, (inner - by_onset) * (z - lead));
        if constexpr (KIND >= NORRIS)
          tally(rows + BY_SKEW * points + i, fresh,
                value * shape.by_skew<KIND>(z) + by_onset * onset_by_skew);
        if constexpr (KIND == GIG)
          tally(rows + BY_TAIL * points + i, fresh, value * shape.by_tail(z));
      }
    });
  }

  static INLINE void tally(float* sum, int fresh, float term) {
    float held = *sum;
    *sum = (fresh ? 0 : held) + term;
  }

  INLINE void add_background(const Atom& atom, float factor, float* rows) const {
    for (int c = 0; c < model.channels; ++c, rows += axis.points) {
      float left = factor * atom[LEVELS + c];
      float slope = model.trend ? factor * atom[LEVELS + model.channels + c] - left : 0;
      each_point(axis.all(), [&](int i) { rows[i] += left + slope * axis.progress(i); });
    }
  }
};

}  // namespace lark
