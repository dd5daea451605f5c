// The integrated autocorrelation time, for chains on any engine and for signals on the host.
#pragma once
#include "portable.h"

constexpr int EVERY_PAIR = 1 << 30;

// 1 + 2 x the sum of correlation(lag), cut off by Geyer's initial monotone sequence, so that later
// lags are never computed. Beyond `exact_pairs` pairs of lags, one pair stands for several.
template <class Correlation>
INLINE double integrated_time(int length, Correlation correlation, int exact_pairs = EVERY_PAIR) {
  int pairs = at_least((length - 3) / 2, 1), pair = 0;
  double sum = 0, least = 0;
  while (pair < pairs) {
    double both = correlation(2 * pair) + correlation(2 * pair + 1);
    if (both != both) return both;
    if (both <= 0) break;
    least = pair ? at_most(both, least) : both;
    int stride = at_most(1 + pair / exact_pairs, pairs - pair);
    sum += stride * least;
    pair += stride;
  }
  double next = correlation(at_most(2 * pair, length - 1));  // counting it steadies the estimate
  return 2 * sum - 1 + at_least(next, 0.0);
}
