// The chance that a gamma component falls beyond a limit, as a chain needs it: in float32, good to
// a few parts in a million, and with no branches. Reported figures use `gamma_tails`,
// which is more exact but serial.
#pragma once
#include "special.h"

// The integral over [0, 1], by Gauss and Legendre's rule with twelve points.
template <class Function>
INLINE float unit_integral(Function function) {
  auto both = [&](float u) INLINED { return function(0.5f - u) + function(0.5f + u); };
  return 0.124573523f * both(0.062616704f) + 0.116746268f * both(0.183915749f) +
         0.101583713f * both(0.293658977f) + 0.080039164f * both(0.384951337f) +
         0.053469663f * both(0.452058628f) + 0.023587668f * both(0.490780317f);
}

// An instrument's levels near a limit. The likelihood takes the density at each level, and those
// values and the tail's integral do not quite add up to one. Unless the tail makes up for that, a
// narrow component just inside the limit gains a few percent on every sample.
struct Rounding {
  float coarseness;  // (step / limit)^2 / 24, from Euler and Maclaurin's formula
  float is_linear;   // 1 for steps that are even in x, 0 for those even in log x
};

// The part of a component's weight that lies above (`direction` 1) or below (-1) a limit.
// `ratio` is limit / mean, and `log_density` the weighted one of log x at the limit.
INLINE float weight_beyond(float direction, float weight, double shape, double ratio,
                           double log_density, Rounding rounding) {
  constexpr float DEPTH = 15;  // the density is followed until it has fallen by this many nats
  float a = at_least(float(shape), 1e-30f), excess = at_most(float(shape * (ratio - 1)), 1e18f);
  float x = at_most(at_least(float(shape * ratio), 1e-30f), 1e18f);
  // Integrate away from the mean. Downward, the shape is raised by two, which shortens the tail.
  bool rising = excess >= 0;
  float slope = rising ? excess : 2 - excess;
  float guess = quotient(2 * DEPTH, slope + sqrtf(square(slope) + 2 * DEPTH * x));
  float up = at_most(log_ratio_f(x + DEPTH + a * guess, x), guess);
  float down = quotient(DEPTH + x * (guess - deviance_f(-guess)), a + 2);
  float reach = rising ? up : down, way = rising ? reach : -reach;
  float tail = reach * unit_integral([&](float u) INLINED {
    return exp_f(at_least(-slope * reach * u - x * deviance_f(way * u), -80.0f));
  });
  float lowered = quotient(1 + x * quotient(1 + x * tail, a + 1), a);
  tail = rising ? tail : lowered;
  // What the rounding takes from the result is taken half again, so that the formula's own error
  // is never a gain. Like `tail`, this is in units of the density.
  float loss = direction * rounding.coarseness * (excess + rounding.is_linear);
  loss *= loss > 0 ? 1.5f : 1.0f;
  float outward = rising ? direction : -direction;  // 1 if the result is the tail itself
  tail *= exp_f(at_least(float(log_density) - quotient(outward * loss, tail), -80.0f));
  return at_least(outward > 0 ? tail : weight - tail, 0.0f);
}
