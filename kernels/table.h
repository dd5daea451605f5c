// A series as a table of (value, count) nodes, and a component's density at those nodes.
#pragma once
#include "model.h"

// The first two nodes count the censored samples. Their values and logs are stored as zero.
enum { NODE_BELOW, NODE_ABOVE };

// No density is less, so that ratios of densities stay finite in float32.
constexpr float LOG2_FLOOR = -100, FLOOR = 0x1p-100f;

struct Table {
  const double *exact_value, *exact_log;  // by node, for the sufficient statistics
  const int* exact_count;
  Row<float> value, log_value, count;
  int slots, below, above;
  bool few;  // so few samples that rough logs sum to within 0.01 nats
  double log_low, log_high;

  INLINE Table(const Model& model, const double* values, const double* logs, const int* counts)
      : exact_value(values), exact_log(logs), exact_count(counts),
        slots((model.nodes + WIDTH - 1) / WIDTH),
        below(counts[NODE_BELOW]), above(counts[NODE_ABOVE]), few(model.samples < 1 << 14),
        log_low(log_d(model.low)), log_high(log_d(model.high)) {
    each_slot(slots, [&](int i) {
      // Empty and censored nodes are evaluated too, and a value of 0 at a log of 0 overflows.
      value[i] = logs[node_in(i)] == 0 ? 1 : values[node_in(i)];
      log_value[i] = logs[node_in(i)];
      count[i] = counts[node_in(i)];
    });
  }

  INLINE bool censored() const { return below + above > 0; }

  // A sum of log ratios: a difference of two log-likelihoods would drown in float32.
  // Each lane may bring a term of its own, which saves a second sum over the team.
  template <class Density>
  INLINE float log_likelihood_ratio(Density proposed, const Row<float>& current,
                                    float own = 0) const {
    auto rough = [&](int i) { return count[i] * rough_log_f(quotient(proposed(i), current[i])); };
    auto fine = [&](int i) { return count[i] * log_ratio_f(proposed(i), current[i]); };
    return WIDTH > 1 && few ? sum_nodes(slots, rough, own) : sum_nodes(slots, fine, own);
  }
};

// A component's weighted density of log x, in a form that float32 evaluates without
// cancellation: 2^(height - steepness (e^t - 1 - t)) at t = log(x / mean).
struct alignas(16) Curve {
  float height, steepness, inverse_mean, log_mean;

  static constexpr float NARROW = 300 / LOG_2;  // from here on a series stands for e^t - 1 - t

  INLINE void shape_to(double log_height, double shape, double mean, double exact_log_mean) {
    float inverse = reciprocal(mean), rounded_log = exact_log_mean;
    double exact_steepness = shape * (1 / LOG_2);
    // Once rounded, the inverse and the log disagree, which would rescale the whole curve.
    double mismatch = (inverse * mean - 1) + (rounded_log - exact_log_mean);
    double mended = float(exact_steepness) > NARROW ? 0 : 1.0f;
    height = log_height * (1 / LOG_2) + mended * exact_steepness * mismatch;
    steepness = exact_steepness, inverse_mean = inverse, log_mean = rounded_log;
  }

  INLINE void evaluate(const Table& table, Row<float>& density) const {
    const Curve own = *this;  // so that the compiler need not fear that `density` aliases it
    auto fill = [&](auto drop) {
      each_slot(table.slots, [&](int i) {
        float t = table.log_value[i] - own.log_mean;
        density[i] = exp2_f(at_least(own.height - own.steepness * drop(i, t), LOG2_FLOOR));
      });
    };
    if (own.steepness > NARROW)
      fill([](int, float t) {
        return square(t) * polynomial(t, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0);
      });
    else
      fill([&](int i, float t) { return (table.value[i] * own.inverse_mean - 1) - t; });
  }
};
