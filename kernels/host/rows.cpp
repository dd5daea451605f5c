// Searches and sums over rows, for gpumix/rows.py.
#include "../ranking.h"
#include "matrix.h"

KERNEL search(i64 rows, Matrix<const double> ordered, Matrix<const double> targets, bool inclusive,
              Matrix<i64> found) {
  for (i64 row = 0; row < rows; ++row)
    for (i64 column = 0; column < targets.columns; ++column) {
      const double *values = ordered[row], target = targets[row][column];
      found[row][column] = first_passing(0, ordered.columns, [&](int i) {
        return !(inclusive ? values[i] <= target : values[i] < target);
      });
    }
}

KERNEL sum_powers(i64 rows, Matrix<const double> values, const i64* counts, const double* lowest,
                  const double* highest, const double* unit, double centre, bool squared,
                  double* sums) {
  for (i64 row = 0; row < rows; ++row) {
    const double *own = values[row], low = lowest[row], high = highest[row], divisor = unit[row];
    sums[row] = sum_over(at_most(counts[row], values.columns), [&](i64 i) {
      double term = or_zero(clipped(own[i], low, high) / divisor - centre);
      return term * (squared ? term : 1);
    });
  }
}

// A logarithm is taken only when the running product would leave the range of a double.
KERNEL sum_logs(i64 rows, Matrix<const double> values, const i64* counts, double* sums) {
  for (i64 row = 0; row < rows; ++row) {
    double sum = 0, product = 1;
    for (i64 i = 0; i < at_most(counts[row], values.columns); ++i) {
      double value = values[row][i], next = product * value;
      if (next > 1e-300 && next < 1e300) {
        product = next;
      } else {
        sum += or_zero(log(product));
        product = value;
      }
    }
    sums[row] = sum + or_zero(log(product));
  }
}
