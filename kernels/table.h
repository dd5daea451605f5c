// A series as a table of (value, count) nodes, and the mixture's density at those nodes.
#pragma once
#include "model.h"

// The first two nodes count the censored samples. Their values and logs are stored as zero.
enum { NODE_BELOW, NODE_ABOVE };

// No density is less, so that ratios of densities stay finite in float32.
constexpr float LOG_FLOOR = -69, FLOOR = 1e-30f;

struct Table {
  const double *exact_value, *exact_log;  // by node, for the sufficient statistics
  Row<float> value, log_value;
  Row<int> count;
  int slots, below, above;
  double log_low, log_high;

  INLINE Table(const Model& model, const double* values, const double* logs, const int* counts)
      : exact_value(values), exact_log(logs), slots((model.nodes + WIDTH - 1) / WIDTH),
        below(counts[NODE_BELOW]), above(counts[NODE_ABOVE]), log_low(log(model.low)),
        log_high(log(model.high)) {
    each_slot(slots, [&](int i) {
      // Empty and censored nodes are evaluated too, and a value of 0 at a log of 0 overflows.
      value[i] = logs[node_in(i)] == 0 ? 1 : values[node_in(i)];
      log_value[i] = logs[node_in(i)];
      count[i] = counts[node_in(i)];
    });
  }

  INLINE bool censored() const { return below + above > 0; }

  INLINE double chance_below(const Model& model, double shape, double peak, double mean,
                             double log_mean) const {
    return gamma_tails(shape, peak, model.low / mean, log_low - log_mean).below;
  }

  INLINE double chance_above(const Model& model, double shape, double peak, double mean,
                             double log_mean) const {
    return gamma_tails(shape, peak, model.high / mean, log_high - log_mean).above;
  }
};

// A component's weighted density of log x, in a form that float32 evaluates without
// cancellation: exp(height - shape (e^t - 1 - t)) at t = log(x / mean).
struct Curve {
  float height, shape, inverse_mean, log_mean, below, above;

  Curve() = default;

  INLINE Curve(const Model& model, const Table& table, const Component& of, double exact_log_mean)
      : shape(of.shape), inverse_mean(1 / of.mean), log_mean(exact_log_mean), below(FLOOR),
        above(FLOOR) {
    double peak = log_peak(of.shape);
    // Once rounded, inverse_mean and log_mean disagree, which would rescale the whole curve.
    double mismatch = (inverse_mean * of.mean - 1) + (log_mean - exact_log_mean);
    height = log(of.weight + 1e-300) + peak + (narrow() ? 0 : of.shape * mismatch);
    if (table.below)
      below += of.weight * table.chance_below(model, of.shape, peak, of.mean, exact_log_mean);
    if (table.above)
      above += of.weight * table.chance_above(model, of.shape, peak, of.mean, exact_log_mean);
  }

  INLINE bool narrow() const { return shape > 300; }

  INLINE void evaluate(const Table& table, Row<float>& density) const {
    const Curve own = *this;  // so that the compiler need not fear that `density` aliases it
    auto fill = [&](auto drop) {
      each_slot(table.slots, [&](int i) {
        float t = table.log_value[i] - own.log_mean;
        density[i] = exp_f(at_least(own.height - own.shape * drop(i, t), LOG_FLOOR));
      });
    };
    if (narrow())
      fill([](int, float t) {
        float higher = 1 / 24.0f + t * (1 / 120.0f + t * (1 / 720.0f));
        return square(t) * (1 / 2.0f + t * (1 / 6.0f + t * higher));
      });
    else
      fill([&](int i, float t) { return (table.value[i] * own.inverse_mean - 1) - t; });
    if (!table.censored()) return;
    if (lane() == NODE_BELOW % WIDTH) density[NODE_BELOW / WIDTH] = below;
    if (lane() == NODE_ABOVE % WIDTH) density[NODE_ABOVE / WIDTH] = above;
  }
};

// The components' densities at this lane's nodes: remembered on the CPU, recomputed on the GPU.
struct Densities {
  Row<float> total, cache[CACHE_DENSITIES ? MAX_COMPONENTS : 1];

  INLINE const Row<float>& of(int k, const Curve& curve, const Table& table,
                              Row<float>& scratch) const {
    if constexpr (CACHE_DENSITIES) return cache[k];
    curve.evaluate(table, scratch);
    return scratch;
  }

  INLINE void remember(int k, const Table& table, const Row<float>& density) {
    if constexpr (CACHE_DENSITIES) each_slot(table.slots, [&](int i) { cache[k][i] = density[i]; });
  }

  INLINE void rebuild(const Curve* curves, int components, const Table& table) {
    each_slot(table.slots, [&](int i) { total[i] = 0; });
    for (int k = 0; k < components; ++k) {
      Row<float>& density = cache[CACHE_DENSITIES ? k : 0];
      curves[k].evaluate(table, density);
      each_slot(table.slots, [&](int i) { total[i] += density[i]; });
    }
  }
};
