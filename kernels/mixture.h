// Figures of one posterior draw, in float64.
#pragma once
#include "model.h"

// Mirrors Figure in gpumix/sampling/figures.py, which says what each takes as its argument.
enum Figure {
  LOG_DENSITY, BELOW, ABOVE, FADE, MEAN, SCINTILLATION, HEAVY_COMPONENTS, NARROW_SAMPLES,
  SURGE, QUANTILE, MOMENT, BIT_ERROR_RATE,
};

// E[Q(gain X)] for a gamma X of unit mean, to 1e-8 relative. The integrand is log-concave in
// t = log X, so the trapezoid rule walks out from its peak until the terms vanish.
OUTLINE double mean_gaussian_tail(double shape, double peak, double gain) {
  double slope = shape / gain + 0.5, top = 2 * shape / (slope + sqrt(square(slope) + 4 * shape));
  double start = log(top / gain), step = 1 / sqrt(2 * (shape + square(top)) + 24), total = 0;
  for (int side = -1; side <= 1; side += 2)
    for (int i = side > 0;; ++i) {
      double t = start + side * i * step, x = exp(t);
      double term = exp(peak - shape * deviance(x, t)) * erfc(gain * x * 0.7071067811865476) / 2;
      if (side < 0 && x * (gain + shape) < 1e-9) {  // from here down the terms are geometric
        total -= term / expm1(-shape * step);
        break;
      }
      total += term;
      if (!(term > 1e-10 * total)) break;
    }
  return total * step;
}

// The samples under the detection limit: their mean and mean square. A limit of 0 means none.
struct Hidden { double limit, mean, square; };

class Mixture {
 public:
  INLINE Mixture(const Part* draw, int components, Hidden hidden) : parts(draw), size(components) {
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
    if (hidden.limit > 0) use_samples_below(hidden, weight);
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
      case NARROW_SAMPLES:
        return sum([&](Part part) { return part.count * (part.shape > argument); });
      case SURGE: return tail(argument * mean, true);
      case QUANTILE: return quantile(argument) / mean;
      case MOMENT: return moment(argument);
      case BIT_ERROR_RATE: return bit_error_rate(argument);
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

  // Under the limit the likelihood fixes the mixture's mass but not its shape, which would make
  // the moments the prior's. The samples' own moments stand in for that part.
  OUTLINE void use_samples_below(Hidden hidden, double weight) {
    double first = 0, second = 0;
    for (int k = 0; k < size; ++k) {
      if (parts[k].count == 0) continue;
      double a = parts[k].shape, own = parts[k].mean, ratio = hidden.limit / own;
      double t = log(hidden.limit) - logs_of(k).mean, peak = logs_of(k).peak;
      // The mass under the limit at shapes a, a + 1 and a + 2 gives its first two moments.
      double edge = exp(peak - a * deviance(ratio, t));
      double mass = gamma_tails(a, peak, ratio, t).below, mass1 = mass - edge / a;
      double mass2 = mass1 - edge * ratio / (a + 1), share = parts[k].weight / weight;
      first += share * (mass * hidden.mean - mass1 * own);
      second += share * (mass * hidden.square - mass2 * square(own) * (1 + 1 / a));
    }
    variance += second - first * (2 * mean + first);
    mean += first;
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

  // Newton's method on the log of the nearer tail, in log x, kept inside a shrinking bracket.
  OUTLINE double quantile(double probability) {
    bool upper = probability > 0.5;
    double goal = log(upper ? 1 - probability : probability), sign = upper ? -1 : 1;
    double width = sqrt(log1p(variance / square(mean))), reach = 2 * width;
    double t = log(mean) - sign * width * (sqrt(-2 * goal) - 0.8), low = -700, high = 700;
    for (int round = 0; round < 100; ++round) {
      double x = exp(t), log_tail = log(tail(x, upper)), miss = sign * (goal - log_tail);
      (miss > 0 ? low : high) = t;
      double step = miss * exp(log_tail - log_density(x) - t);
      if (fabs(miss) < 1e-3 && fabs(step) < 1e-3 * width) return exp(t + step);
      if (!(fabs(step) < reach)) step = copysign(reach *= 2, miss);
      t = t + step > low && t + step < high ? t + step : (low + high) / 2;
    }
    return exp(t);
  }

  OUTLINE double moment(double order) {
    double weight = 0, first = 0, total = 0;
    for (int k = 0; k < size; ++k) {
      if (parts[k].count == 0) continue;
      first += parts[k].weight * (parts[k].mean / mean);
      // Gamma(a + order) / (Gamma(a) a^order), by way of log_peak, which survives large shapes.
      double a = parts[k].shape, raised = a + order;
      double log_factor = raised * log1p(order / a) - order + logs_of(k).peak - log_peak(raised);
      weight += parts[k].weight;
      total += parts[k].weight * exp(log_factor + order * log(parts[k].mean / mean));
    }
    return total / weight / pow(first / weight, order);
  }

  OUTLINE double bit_error_rate(double snr) {
    double total = 0;
    for (int k = 0; k < size; ++k) {
      Part part = parts[k];
      if (part.weight <= NEGLIGIBLE * total) continue;
      double gain = snr * part.mean / (2 * mean);
      total += part.weight * mean_gaussian_tail(part.shape, logs_of(k).peak, gain);
    }
    return total;
  }
};
