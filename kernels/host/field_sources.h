// Gamma sources of mean 1, in the coordinates that gpumix/lark/field/sources.py describes.
#pragma once
#include "field_arrays.h"

template <class T>
struct Sources {
  Values<T> values, by_values;

  explicit Sources(i64 count = 0)
      : values(count), by_values(count), log_bodies(count), odds(count), log_gates(count),
        by_log_shapes(count) {}

  void read(const T* bodies, const T* gates, double log_shape) {
    shape = exp(log_shape), boosted = shape + 1;
    spread = 1 / sqrt(boosted), offset = 1 / (3 * boosted);
    const T scale = exp(-log_shape), log_mean = log1p(scale);
    const T spread = this->spread, offset = this->offset;
    each(values.size, [&](i64 i) INLINED {
      log_bodies[i] = bent(spread * bodies[i] - offset);
      odds[i] = exponential(gates[i]);
      log_gates[i] = log_one_plus(odds[i]);
      values[i] = exponential(log_bodies[i] - scale * log_gates[i] + log_mean);
    });
  }

  double log_prior(const T* bodies, const T* gates) const {
    double density = -values.size * (stirling_fit(1 / boosted) + log(TWO_PI) / 2);
    for (i64 i = 0; i < values.size; ++i)
      density += log(slope(spread * bodies[i] - offset)) - boosted * beyond_tangent(log_bodies[i]) +
                 gates[i] - 2 * log_gates[i];
    return density;
  }

  // Adds the log prior's gradient to `by_values`, and returns the gradient by the log shape.
  double pull_back(const T* bodies, T* by_bodies, T* by_gates) {
    const T a = shape, b = boosted, spread = this->spread, offset = this->offset;
    const T per_a = 1 / a, per_b = 1 / b;
    each(values.size, [&](i64 i) INLINED {
      const T t = spread * bodies[i] - offset, log_body = log_bodies[i];
      const T by_log = by_values[i] * values[i], deviance = beyond_tangent(log_body);
      const T by_t = (by_log - b * (log_body + deviance)) * slope(t) + (t - 2) / (6 * slope(t));
      by_bodies[i] = by_t * spread;
      by_gates[i] = 1 - (2 + by_log * per_a) * odds[i] / (1 + odds[i]);
      by_log_shapes[i] = a * (by_t * (offset - t) * per_b / 2 - deviance) +
                         by_log * (log_gates[i] * per_a - per_b);
    });
    const double rise = stirling_fit(1 / (boosted * 1.0001)) - stirling_fit(1 / (boosted * 0.9999));
    return sum(by_log_shapes) - values.size * shape * rise / (0.0002 * boosted);
  }

 private:
  double shape = 0, boosted = 0, spread = 0, offset = 0;
  Values<T> log_bodies, odds, log_gates, by_log_shapes;

  static INLINE T bent(T t) { return t * polynomial(t, 1, -1 / 6.0, 1 / 36.0); }
  static INLINE T slope(T t) { return polynomial(t, 1, -1 / 3.0, 1 / 12.0); }

  // e^x - 1 - x. A large shape multiplies it, and would magnify its cancellation.
  static INLINE T beyond_tangent(T x) {
    const T series = x * x * polynomial(x, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0);
    const T direct = exponential(x) - 1 - x;
    return fabs(x) < T(0.1) ? series : direct;
  }
};
