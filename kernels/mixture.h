// Figures of one posterior draw, in float64.
#pragma once
#include "model.h"

// Mirrors Figure in gpumix/figures.py, which says what each takes as its argument.
enum Figure { LOG_DENSITY, BELOW, ABOVE, FADE, MEAN, SCINTILLATION, HEAVY_COMPONENTS, NARROW_SAMPLES };

class Mixture {
 public:
  INLINE Mixture(const Part* draw, int components) : parts(draw), size(components) {
    // An empty component is a draw from the prior, whose moments say nothing about the data.
    double weight = 0, first = 0, spread = 0;
    for (int k = 0; k < size; ++k) {
      if (parts[k].count == 0) continue;
      weight += parts[k].weight;
      first += double(parts[k].weight) * parts[k].mean;
    }
    mean = first / weight;
    for (int k = 0; k < size; ++k) {
      if (parts[k].count == 0) continue;
      double own = parts[k].mean;
      spread += parts[k].weight * (square(own - mean) + square(own) / parts[k].shape);
    }
    variance = spread / weight;
  }

  INLINE double evaluate(Figure figure, double argument) {
    switch (figure) {
      case LOG_DENSITY: return log_density(argument);
      case BELOW: return tail(argument, false);
      case ABOVE: return tail(argument, true);
      case FADE: return tail(argument * mean, false);
      case MEAN: return mean;
      case SCINTILLATION: return variance / square(mean);
      case HEAVY_COMPONENTS: return sum([&](Part part) { return part.weight >= argument; });
      case NARROW_SAMPLES: return sum([&](Part part) { return part.count * (part.shape > argument); });
    }
    return 0;
  }

 private:
  // A component is skipped once it cannot add this share of the sum so far.
  static constexpr double NEGLIGIBLE = 1e-7;

  struct Logs { double mean, peak; };

  const Part* parts;
  int size, prepared = 0;
  double mean, variance;
  Logs logs[MAX_COMPONENTS];

  // Later sticks are seldom needed, so their logarithms wait until they are.
  INLINE const Logs& logs_of(int k) {
    for (; prepared <= k; ++prepared)
      logs[prepared] = {log(double(parts[prepared].mean)), log_peak(parts[prepared].shape)};
    return logs[k];
  }

  template <class Term>
  INLINE double sum(Term term) const {
    double total = 0;
    for (int k = 0; k < size; ++k) total += term(parts[k]);
    return total;
  }

  INLINE double exponent(int k, double x, double log_x) {
    const Logs& own = logs_of(k);
    return own.peak - parts[k].shape * deviance(x / parts[k].mean, log_x - own.mean);
  }

  OUTLINE double log_density(double x) {
    double log_x = log(x), total = 0;
    for (int k = 0; k < size; ++k) {
      double weight = parts[k].weight;  // sqrt(shape) bounds a component's density of log x
      if (square(weight) * parts[k].shape <= square(NEGLIGIBLE * total)) continue;
      total += weight * exp(at_least(exponent(k, x, log_x), -700.0));
    }
    if (total > 1e-280) return log(total) - log_x;

    double top = -1e308;  // too far out for float64: the highest component stands for all
    for (int k = 0; k < size; ++k)
      top = at_least(log(double(parts[k].weight)) + exponent(k, x, log_x), top);
    return top - log_x;
  }

  OUTLINE double tail(double x, bool upper) {
    double log_x = log(x), total = 0;
    for (int k = 0; k < size; ++k) {
      Part part = parts[k];
      if (part.weight <= NEGLIGIBLE * total) continue;
      const Logs& own = logs_of(k);
      Tails tails = gamma_tails(part.shape, own.peak, x / part.mean, log_x - own.mean);
      total += part.weight * (upper ? tails.above : tails.below);
    }
    return at_most(total, 1.0);  // float32 weights can sum to a shade more
  }
};
