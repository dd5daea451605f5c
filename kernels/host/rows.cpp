// Searches and sums over rows, for gpumix/rows.py.
#include "matrix.h"

// Many bisections run in step and without branches, so that their cache misses overlap.
KERNEL search(i64 rows, Matrix<const double> ordered, Matrix<const double> targets, bool inclusive,
              Matrix<i64> found) {
  constexpr i64 AT_ONCE = 64;
  const double* values[AT_ONCE];
  for (i64 begin = 0, total = rows * targets.columns; begin < total; begin += AT_ONCE) {
    i64 count = at_most(total - begin, AT_ONCE), *passed = found.data + begin;
    std::fill_n(passed, count, 0);
    for (i64 i = 0; i < count; ++i) values[i] = ordered[(begin + i) / targets.columns];
    for (i64 open = ordered.columns; open > 0; open /= 2)
      for (i64 i = 0, step = (open + 1) / 2; i < count; ++i) {
        double value = values[i][passed[i] + step - 1], target = targets.data[begin + i];
        passed[i] += step * ((value < target) | (inclusive & (value == target)));
      }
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
