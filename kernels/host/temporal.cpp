// Sums over signals in time order, for gpumix/summaries/temporal.py. NaN is a missing frame.
#include "../geyer.h"
#include "matrix.h"

namespace {

constexpr int MAX_BLOCKS = 1024;

double count_present(const float* values, i64 length) {
  return sum_over<int>(length, [&](i64 i) { return int(is_present(values[i])); });
}

float mean_present(const float* values, i64 length) {
  return sum_over(length, [&](i64 i) { return or_zero(values[i]); }) /
         count_present(values, length);
}

// Less the mean, which is returned, and zero where missing, so that a gap adds to no covariance.
float centre(const float* values, i64 length, float* centred) {
  float mean = mean_present(values, length);
  for (i64 i = 0; i < length; ++i) centred[i] = or_zero(values[i] - mean);
  return mean;
}

// The integrated autocorrelation time, from the sums of short blocks, which is cheaper.
template <class T>
double time_by_blocks(const T* centred, i64 length) {
  if (length == 0) return NAN;
  i64 size = (length + MAX_BLOCKS - 1) / MAX_BLOCKS, blocks = length / size, whole = blocks * size;
  double sums[MAX_BLOCKS];
  std::fill_n(sums, blocks, 0);
  for (i64 i = 0; i < size; ++i)
    for (i64 block = 0; block < blocks; ++block) sums[block] += centred[block * size + i];
  double mean = sum_over(blocks, [&](i64 block) { return sums[block]; }) / whole;
  for (i64 block = 0; block < blocks; ++block) sums[block] -= size * mean;

  auto products = [&](int lag) {
    return sum_over(blocks - lag, [&](i64 block) { return sums[block] * sums[block + lag]; });
  };
  double of_blocks = products(0);
  double of_frames = sum_over(whole, [&](i64 i) { return square(centred[i] - mean); });
  auto correlation = [&](int lag) { return lag ? products(lag) / of_blocks : 1; };
  return of_blocks / of_frames * integrated_time(blocks, correlation);
}

// Of statistic(frame), over the frames that `signal` has.
template <class Statistic>
double time_of(const float* signal, std::vector<float>& room, Statistic statistic) {
  i64 length = room.size();
  float* own = room.data();
  for (i64 i = 0; i < length; ++i) {
    float value = statistic(i);
    own[i] = is_present(signal[i]) ? value : NAN;
  }
  centre(own, length, own);
  return time_by_blocks(own, length);
}

}  // namespace

KERNEL scale_signals(i64 rows, Matrix<const double> signal, const double* lowest,
                     const double* scale, const double* highest, Matrix<float> scaled) {
  for (i64 row = 0; row < rows; ++row) {
    double low = lowest[row] / scale[row], high = highest[row], unit = scale[row];
    for (i64 i = 0; i < signal.columns; ++i)
      scaled[row][i] = clipped(signal[row][i] / unit, low, high);
  }
}

KERNEL clip_and_centre(i64 rows, Matrix<const float> signal, const float* lowest,
                       const float* highest, Matrix<float> centred) {
  for (i64 row = 0; row < rows; ++row) {
    float *own = centred[row], low = lowest[row], high = highest[row];
    for (i64 i = 0; i < signal.columns; ++i) own[i] = clipped(signal[row][i], low, high);
    centre(own, signal.columns, own);
  }
}

// Adds to the sums of products at the first lags.
KERNEL add_lag_products(i64 rows, Matrix<const float> centred, Matrix<double> sums) {
  constexpr i64 STRETCH = 4096;  // stays in the cache, and is short enough to sum in float32
  for (i64 row = 0; row < rows; ++row)
    for (i64 begin = 0; begin < centred.columns; begin += STRETCH)
      for (i64 lag = 0; lag < sums.columns; ++lag) {
        const float* own = centred[row] + begin;
        i64 count = at_most(STRETCH, centred.columns - begin - lag);
        sums[row][lag] += sum_over<float>(count, [&](i64 i) { return own[i] * own[i + lag]; });
      }
}

KERNEL integrated_times(i64 rows, Matrix<const double> correlation, double* times) {
  int lags = correlation.columns;
  for (i64 row = 0; row < rows; ++row)
    times[row] = integrated_time(lags, [&](int lag) {
      return correlation[row][at_most(lag, lags - 1)];
    });
}

KERNEL block_times(i64 rows, Matrix<const double> centred, double* times) {
  for (i64 row = 0; row < rows; ++row) times[row] = time_by_blocks(centred[row], centred.columns);
}

// Of being under each mark.
KERNEL level_times(i64 rows, Matrix<const float> signal, Matrix<const float> marks,
                   Matrix<double> times) {
  std::vector<float> room(signal.columns);
  for (i64 row = 0; row < rows; ++row)
    for (i64 level = 0; level < marks.columns; ++level) {
      const float *own = signal[row], mark = marks[row][level];
      times[row][level] = time_of(own, room, [&](i64 i) { return own[i] < mark ? 1.0f : 0.0f; });
    }
}

// Of each frame's influence on the scintillation index.
KERNEL si_times(i64 rows, Matrix<const float> signal, Matrix<const float> centred, const float* si,
                double* times) {
  std::vector<float> room(signal.columns);
  for (i64 row = 0; row < rows; ++row) {
    const float *own = centred[row], twice_si = 2 * si[row];
    times[row] = time_of(signal[row], room, [&](i64 i) { return own[i] * (own[i] - twice_si); });
  }
}

// For the signal's root and then for that root's distance from its mean: the means of equal
// segments as (row, 2, segment), and the variance and the integrated time within them as (row, 2).
KERNEL compare_segments(i64 rows, Matrix<const float> signal, Matrix<double> means,
                        Matrix<double> variances, Matrix<double> times) {
  i64 segments = means.columns / 2, length = signal.columns / segments, whole = segments * length;
  std::vector<float> statistic(whole), within(whole);
  for (i64 row = 0; row < rows; ++row) {
    for (i64 i = 0; i < whole; ++i) statistic[i] = sqrtf(std::max(signal[row][i], 0.0f));
    float mean = mean_present(statistic.data(), whole);
    double seen = count_present(statistic.data(), whole) / whole;
    for (float& value : statistic) value -= mean;
    for (int kind = 0; kind < 2; ++kind) {
      for (i64 segment = 0, begin = 0; segment < segments; ++segment, begin += length)
        means[row][kind * segments + segment] = centre(&statistic[begin], length, &within[begin]);
      double squares = sum_over(whole, [&](i64 i) { return square(within[i]); });
      variances[row][kind] = squares / whole / square(seen);
      times[row][kind] = time_by_blocks(within.data(), whole);
      for (float& value : statistic) value = fabsf(value);
    }
  }
}

// Among the `pairs` of neighbouring frames: how many end under each ratio of the mean, and how
// many of those begin above it.
KERNEL count_fades(i64 rows, Matrix<const float> signal, Matrix<const float> ratios, i64* pairs,
                   Matrix<i64> faded, Matrix<i64> starts) {
  for (i64 row = 0; row < rows; ++row) {
    const float *own = signal[row], mean = mean_present(own, signal.columns);
    auto count = [&](auto holds) {
      return sum_over<int>(signal.columns - 1, [&](i64 i) { return holds(own[i], own[i + 1]); });
    };
    pairs[row] = count([](float from, float to) { return is_present(from) & is_present(to); });
    for (i64 i = 0; i < ratios.columns; ++i) {
      float mark = mean * ratios[row][i];
      faded[row][i] = count([=](float from, float to) { return is_present(from) & (to < mark); });
      starts[row][i] = count([=](float from, float to) { return (from >= mark) & (to < mark); });
    }
  }
}
