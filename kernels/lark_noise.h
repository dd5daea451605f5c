// The likelihood of one point under each kind of noise, in forms that survive single precision.
//
// A point has a value and a weight, which is 0 if it is missing. For counts these are the rate
// and the exposure. `precision` is 1 / variance, the negative binomial's r or the gamma's shape.
#pragma once
#include "lark_paint.h"
#include "special.h"

namespace lark {

template <Noise KIND>
struct Likelihood {
  float precision, min_level;

  // Rounding can take a cached mean below the background, and so below zero.
  INLINE float kept_positive(float mean) const { return at_least(mean, min_level / 2); }

  // The change in the log likelihood when `change` is added to the mean.
  INLINE float gain(float value, float weight, float mean, float change) const {
    if constexpr (KIND == NORMAL) return precision * weight * change * (value - mean - change / 2);
    mean = kept_positive(mean);
    change = at_least(change, min_level / 2 - mean);
    float ratio = change / mean, log_ratio = log1p_f(ratio);
    if constexpr (KIND == POISSON) return weight * (value * log_ratio - change);
    if constexpr (KIND == GAMMA)
      return precision * weight * (value * ratio / kept_positive(mean + change) - log_ratio);
    float count = weight * value;
    return count * log_ratio -
           (count + precision) * log1p_f(weight * change / (weight * mean + precision));
  }

  // One over the value's variance.
  INLINE float information(float weight, float mean) const {
    if constexpr (KIND == NORMAL) return precision * weight;
    mean = kept_positive(mean);
    if constexpr (KIND == POISSON) return weight / mean;
    if constexpr (KIND == GAMMA) return precision * weight / square(mean);
    return weight / (mean + weight * square(mean) / precision);
  }

  // The log density, but for terms in the data alone.
  INLINE float log_density(float value, float weight, float mean) const {
    float own = weight > 0 ? weight : 1, found;
    if constexpr (KIND == NORMAL) {
      found = (log_f(precision) - precision * own * square(value - mean)) / 2;
    } else if constexpr (KIND == GAMMA) {
      float ratio = at_least(value / kept_positive(mean), 1e-30f);
      found = precision * own * (log_f(ratio) - (ratio - 1)) + log_f(precision) / 2 -
              stirling_remainder(precision * own);
    } else {
      float count = own * value, expected = own * kept_positive(mean), excess = count - expected;
      found = -count * log1p_f(excess / expected);
      if constexpr (KIND == POISSON) found += excess;
      else
        found += (count + precision) * log1p_f(excess / (expected + precision)) -
                 log1p_f(count / precision) / 2 + stirling_remainder(count + precision) -
                 stirling_remainder(precision);
    }
    return weight > 0 ? found : 0;
  }
};

// Calls `work` with the model's kind of likelihood, so that its loops hold no branch.
template <class Work>
INLINE float with_likelihood(const Model& model, float log_precision, Work work) {
  float precision = exp_f(log_precision);
  switch (model.noise) {
    case NORMAL: return work(Likelihood<NORMAL>{precision, model.min_level});
    case POISSON: return work(Likelihood<POISSON>{precision, model.min_level});
    case GAMMA: return work(Likelihood<GAMMA>{precision, model.min_level});
    default: return work(Likelihood<NEGATIVE_BINOMIAL>{precision, model.min_level});
  }
}

}  // namespace lark
