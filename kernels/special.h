// Gamma-distribution functions that keep their accuracy and their cost at any shape.
#pragma once
#include "elementary.h"

constexpr double TWO_PI = 6.283185307179586;

// What Stirling's formula leaves out of lgamma(1 / y), as a minimax fit for y <= 1.
template <class T>
INLINE T stirling_fit(T y) {
  return y * polynomial(y, 1 / 12.0, 0.0, -2.7775063234e-3, -3.8930402255e-6, 8.1167428335e-4,
                        -8.5927552238e-6, -8.0499270033e-4, 8.1245726249e-4, -3.6903976216e-4,
                        6.8026537761e-5);
}

// What it leaves out of lgamma(a), to 1e-10: the fit at a + 1, shifted back.
INLINE double stirling_remainder(double a) {
  return stirling_fit(reciprocal(a + 1)) + ((a + 0.5) * log_ratio_d(a + 1, a) - 1);
}

// The same to 2e-8 from a = 1, and to 1e-6 under it.
INLINE float stirling_remainder(float a) {
  float y = quotient(1.0f, a + 1), s2 = square(quotient(1.0f, 2 * a + 1));
  float near = s2 * polynomial(s2, 1 / 3.0, 1 / 5.0, 1 / 7.0, 1 / 9.0, 1 / 11.0, 1 / 12.0);
  return stirling_fit(y) + (a < 1 ? (a + 0.5f) * rough_log_f(quotient(a + 1, a)) - 1 : near);
}

// a log a - a - lgamma(a): the log density of log x at its peak, for gamma shape a.
INLINE double log_peak(double a) { return log_ratio_d(a, TWO_PI) / 2 - stirling_remainder(a); }

// e^t - 1 - t: how far the log density of log x falls, per unit shape, at t = log(x / mean).
INLINE double deviance(double ratio, double t) {
  if (fabs(t) > 0.01) return ratio - 1 - t;
  return square(t) * polynomial(t, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0);
}

INLINE float deviance_f(float t) {
  float series = square(t) * polynomial(t, 1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0,
                                        1 / 5040.0, 1 / 40320.0);
  return fabsf(t) < 0.5f ? series : exp_f(t) - 1 - t;
}

struct Tails { double below, above; };

// Temme's uniform expansion (DLMF 8.12), for a >= 16 and |eta| <= 1.
INLINE Tails tails_near_mean(double a, double eta, double falloff) {
  double c0 = polynomial(eta, -3.3333333333333e-1, 8.3333333333333e-2, -1.4814814815e-2,
                         1.1574074074e-3, 3.5273368607e-4, -1.7875514403e-4, 3.9192631785e-5,
                         -2.1854485107e-6, -1.8540622107e-6, 8.2967113410e-7, -1.7665952737e-7,
                         6.7078535434e-9, 1.0261809784e-8, -4.3820360185e-9);
  double c1 = polynomial(eta, -1.8518518519e-3, -3.4722222222e-3, 2.6455026455e-3,
                         -9.9022633745e-4, 2.0576131687e-4, -4.0187757202e-7, -1.8098550334e-5,
                         7.6491609161e-6, -1.6120900895e-6, 4.6471278028e-9, 1.3786334469e-7);
  double c2 = polynomial(eta, 4.1335978836e-3, -2.6813271605e-3, 7.7160493827e-4, 2.0093878601e-6,
                         -1.0736653226e-4, 5.2923448829e-5, -1.2760635189e-5);
  double c3 = polynomial(eta, 6.4943415638e-4, 2.2947209362e-4, -4.6918949440e-4, 2.6772063206e-4,
                         -7.5618016719e-5);
  double inverse = reciprocal(a);
  double skew = exp(-falloff) * sqrt(inverse * (1 / TWO_PI)) * polynomial(inverse, c0, c1, c2, c3);
  double smaller = 0.5 * erfc(sqrt(falloff)) + (eta < 0 ? -skew : skew);
  return eta < 0 ? Tails{smaller, 1 - smaller} : Tails{1 - smaller, smaller};
}

// P(X < x) and P(X > x) for gamma shape a, each to 1e-8 relative in at most 60 terms.
// `peak` is log_peak(a), `ratio` is x / mean and `t` its log.
OUTLINE Tails gamma_tails(double a, double peak, double ratio, double t) {
  constexpr double TOLERANCE = 1e-10;
  double drop = deviance(ratio, t), falloff = a * drop, x = a * ratio;
  if (falloff > 740) return t < 0 ? Tails{0, 1} : Tails{1, 0};
  if (a >= 16 && drop <= 0.5) return tails_near_mean(a, copysign(sqrt(2 * drop), t), falloff);

  double density = exp(peak - falloff);
  if (x < a + 4) {  // power series, two terms for each division
    double term = 1, sum = 1;
    for (double n = a + 1; term > TOLERANCE * sum; n += 2) {
      double step = quotient(x, n * (n + 1));
      sum += term * step * (n + 1 + x);
      term *= step * x;
    }
    double below = at_most(quotient(density * sum, a), 1.0);
    return {below, 1 - below};
  }
  // Legendre's continued fraction, summed as the differences of its convergents.
  double denominator = x + 1 - a, inverse = reciprocal(denominator);
  double change = inverse, sum = inverse;
  for (int n = 1; fabs(change) > TOLERANCE * sum; ++n) {
    denominator += 2;
    inverse = reciprocal(denominator + n * (a - n) * inverse);
    change *= denominator * inverse - 1;
    sum += change;
  }
  return {1 - density * sum, density * sum};
}
