// The passes over every sample that gpumix/calibration/calibrate.py makes.
#include "matrix.h"

// Infinities become NaN, as do sizes between `from` and `to`, and rows whose level is NaN.
KERNEL mark_gaps(i64 rows, Matrix<double> signal, const double* level, double from, double to) {
  for (i64 row = 0; row < rows; ++row) {
    double* own = signal[row];
    bool no_level = !is_present(level[row]);
    for (i64 i = 0; i < signal.columns; ++i) {
      double size = fabs(own[i]);
      own[i] = no_level | (size == INFINITY) | ((size > from) & (size < to)) ? NAN : own[i];
    }
  }
}

// The least difference between distinct values from column `start` on, or infinity.
KERNEL smallest_gaps(i64 rows, Matrix<const double> ordered, const i64* start, double* gaps) {
  for (i64 row = 0; row < rows; ++row) {
    const double* own = ordered[row];
    double least = INFINITY;
#pragma omp simd reduction(min : least)
    for (i64 i = start[row] + 1; i < ordered.columns; ++i)
      least = at_most(own[i] > own[i - 1] ? own[i] - own[i - 1] : INFINITY, least);
    gaps[row] = least;
  }
}

// Makes the zeros missing in rows with a count of them. `ordered` must begin with those zeros.
KERNEL drop_zeros(i64 rows, Matrix<double> signal, Matrix<double> ordered, const i64* zeros) {
  for (i64 row = 0; row < rows; ++row) {
    if (zeros[row] == 0) continue;
    double *own = signal[row], *end = ordered[row] + ordered.columns;
    for (i64 i = 0; i < signal.columns; ++i) own[i] = own[i] == 0 ? NAN : own[i];
    std::fill(std::copy(ordered[row] + zeros[row], end, ordered[row]), end, NAN);
  }
}

KERNEL fill_ranges(i64 rows, Matrix<double> values, const i64* start, const i64* stop,
                   const double* filling) {
  for (i64 row = 0; row < rows; ++row)
    for (i64 i = start[row]; i < at_most(stop[row], values.columns); ++i)
      values[row][i] = filling[row];
}
