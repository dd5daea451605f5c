// Rank-normalised split R-hat and bulk ESS (Vehtari et al., 2021) of one quantity, by one team.
#pragma once
#include "geyer.h"
#include "ranking.h"

// Each lag costs a pass over the draws, so long chains that are stuck would take quadratic time.
constexpr int EXACT_PAIRS = 2048;

struct Diagnosis { double rhat, ess; };

template <class Term>
INLINE double sum_draws(int count, Term term) {
  constexpr int PARTS = 8;  // independent sums, which a CPU adds at once
  double parts[PARTS] = {}, sum = 0;
  int i = lane();
  for (; i + (PARTS - 1) * WIDTH < count; i += PARTS * WIDTH)
    for (int part = 0; part < PARTS; ++part) parts[part] += term(i + part * WIDTH);
  for (; i < count; i += WIDTH) sum += term(i);
  for (double part : parts) sum += part;
  return team_sum(sum);
}

// Normal scores of half-chains as (draw, chain), so that a lag is one offset for all chains.
struct Scores {
  double* values;
  int chains, length;
  double within, pooled;  // the variance within chains, and with that between them added

  INLINE int size() const { return chains * length; }

  // Leaves each chain centred on its own mean.
  INLINE void assign(const Entry* sorted, const double* by_twice_rank) {
    for (int i = lane(); i < size(); i += WIDTH)
      values[sorted[i].place] = by_twice_rank[twice_rank(sorted, size(), i)];
    team_sync();
    double sum = 0, squares = 0;
    for (int chain = 0; chain < chains; ++chain) {
      double* own = values + chain;
      double mean = sum_draws(length, [&](int i) { return own[i * chains]; }) / length;
      for (int i = lane(); i < length; i += WIDTH) own[i * chains] -= mean;
      sum += mean;
      squares += square(mean);
    }
    team_sync();
    double spread = covariance(0);
    within = spread * length / (length - 1);
    pooled = spread + (squares - square(sum) / chains) / (chains - 1);
  }

  INLINE double covariance(int lag) const {
    const double* later = values + lag * chains;
    return sum_draws(size() - lag * chains, [&](int i) { return values[i] * later[i]; }) / size();
  }

  INLINE double rhat() const { return sqrt(pooled / within); }

  INLINE double ess() const {
    auto correlation = [&](int lag) { return lag ? 1 - (within - covariance(lag)) / pooled : 1; };
    double time = integrated_time(length, correlation, EXACT_PAIRS);
    double shortest = 1 / log10(double(size()));
    return size() / (time < shortest ? shortest : time);  // at_least would lose a NaN
  }
};

// Sorted distances from the median. They rise on either side of it, so one merge sorts them.
INLINE void fold(Entry* sorted, Entry* spare, int size) {
  int half = size / 2;
  double median = (sorted[half - 1].value + sorted[half].value) / 2;
  for (int i = lane(); i < size; i += WIDTH) {
    Entry own = sorted[i < half ? half - 1 - i : i];
    spare[i] = {own.value == median ? 0 : fabs(own.value - median), own.place};  // both may be inf
  }
  team_sync();
  merge_runs(spare, sorted, size, half);
}

// `draws` is (chain, draw). `entries` has room for twice the draws, and `room` for them once.
INLINE Diagnosis diagnose(const double* draws, int chains, int length, const double* by_twice_rank,
                          Entry* entries, double* room) {
  Scores scores = {room, 2 * chains, length / 2};
  int size = scores.size(), nans = 0;
  Entry* spare = entries + size;
  for (int i = lane(); i < size; i += WIDTH) {
    int half = i % scores.chains, draw = i / scores.chains + half % 2 * (length - scores.length);
    double value = draws[half / 2 * length + draw];
    entries[i] = {value, i};
    nans += value != value;
  }
  team_sync();
  // NaN draws would get arbitrary ranks, which look like perfect mixing.
  double ess = 0;
  if (team_sum(nans) > 0 || size == 0) return {1 / ess, ess};

  sort_entries(entries, spare, size);
  scores.assign(entries, by_twice_rank);
  double bulk_rhat = scores.rhat();
  ess = scores.ess();
  fold(entries, spare, size);
  scores.assign(entries, by_twice_rank);
  return {fmax(bulk_rhat, scores.rhat()), ess};
}
