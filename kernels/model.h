// What a chain is told about its series, and the prior that follows from it.
#pragma once
#include "special.h"

// Mirrors MODEL in gpumix/sampling/model.py, which explains the fields. The unit is the mean.
struct Model {
  u64 key;
  i64 components, samples, nodes, pair_moves, swap_passes;
  double concentration_shape, concentration_rate;
  double shape_rate, shape_tail, shape_proposal;
  double wide_share, mean_shape[2], mean_scale[2], mean_log_factor[2];
  double max_shape, min_deviation, max_mean;
  double low, high, coarseness[2], is_linear;

  // The GPU builds for one number of components, so that loops over them vanish.
  INLINE int size() const { return WIDTH == 1 ? components : MAX_COMPONENTS; }

  // A short series counts as 300 samples, or all its components would be light.
  INLINE double weight_of(double count) const {
    return quotient(count, at_least(double(samples), 300.0));
  }

  INLINE bool allows(double shape, double mean) const {
    return (shape <= max_shape) & (mean > 1e-30) & (mean <= max_mean) &
           (mean <= max_mean * shape) & (square(mean) >= square(min_deviation) * shape);
  }

  // The mean's prior has two inverse-gamma parts: 0 follows the data, 1 is wide.
  INLINE double log_mean_part(int part, double mean, double log_mean) const {
    return mean_log_factor[part] - (mean_shape[part] + 1) * log_mean -
           mean_scale[part] * reciprocal(mean);
  }

  INLINE double log_shape_prior(double shape) const {
    float tail = shape_tail, power = (tail + 1) * rough_log_f(tail + float(shape_rate * shape));
    return tail > 0 ? -double(power) : -shape_rate * shape;
  }

  INLINE double log_prior(double shape, double mean, double log_mean) const {
    double usual = log_mean_part(0, mean, log_mean), wide = log_mean_part(1, mean, log_mean);
    float lesser = exp_f(at_least(float(-fabs(usual - wide)), -30.0f));
    return at_least(usual, wide) + rough_log_f(1 + lesser) + log_shape_prior(shape);
  }
};

// A component between launches.
struct Component { double weight, shape, mean, concentration; };

// A component in a stored draw, with the number of samples allocated to it.
struct Part { float weight, shape, mean, count; };
