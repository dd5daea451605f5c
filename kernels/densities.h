// The mixture's density at each node, and each component's part of it.
#pragma once
#include "components.h"

// Most labels weigh next to nothing. Those from `front` on are summed and go by this one label.
constexpr int TAIL = -1;

struct DensityCache {  // of the tail and the first labels; a lane touches only its own rows
  Row<float> rows[CACHED_ROWS][WIDTH];
};

struct Densities {
  const Table& table;
  const Components& components;
  DensityCache& cache;
  int front;
  Row<float> total;

  static INLINE bool is_cached(int k) { return k - TAIL < CACHED_ROWS; }
  INLINE Row<float>& cached(int k) const { return cache.rows[k - TAIL][lane()]; }

  INLINE const Row<float>& of(int k, Row<float>& scratch) const {
    if constexpr (WIDTH == 1) return cached(k);
    if (is_cached(k))
      scratch = cached(k);
    else
      components.evaluate(k, table, scratch);
    return scratch;
  }

  INLINE void remember(int k, const Row<float>& density) {
    if (is_cached(k)) each_slot(table.slots, [&](int i) { cached(k)[i] = density[i]; });
  }

  // From the last label to the first, so that the running sum passes through the tail's.
  INLINE void rebuild(const Model& model, int least_front) {
    int count = model.size();
    double tail_weight = model.weight_of(0.1);  // so that most iterations give it no sample
    front = 0;
    for (int k = lane(); k < count; k += WIDTH) front += components.onward[k] > tail_weight;
    front = at_least(team_sum(front), at_least(least_front, 1));
    each_slot(table.slots, [&](int i) { total[i] = 0; });
    for (int k = count - 1; k >= 0; --k) {
      if (k == front - 1) remember(TAIL, total);
      Row<float> scratch, &density = WIDTH == 1 ? cached(k) : scratch;
      components.evaluate(k, table, density);
      if constexpr (WIDTH > 1) remember(k, density);
      each_slot(table.slots, [&](int i) { total[i] += density[i]; });
    }
  }
};
