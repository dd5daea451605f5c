// Eq. 12 on a table: splits each node's count among the components.
#pragma once
#include "binomial.h"
#include "table.h"

// All that the Gibbs updates need to know about one component's samples.
struct Tally {
  double sum, sum_log;  // over the uncensored ones
  int count, below, above;

  INLINE int uncensored() const { return count - below - above; }
};

INLINE int count_at(int node, const Row<int>& counts) {
  return team_sum(lane() == node % WIDTH ? counts[node / WIDTH] : 0);
}

INLINE void add_to_tally(Tally& tally, const Table& table, const Row<int>& taken) {
  int count = sum_nodes<int>(table.slots, [&](int i) { return taken[i]; });
  if (count == 0) return;
  auto total = [&](const double* by_node) {
    return sum_nodes<double>(table.slots, [&](int i) { return taken[i] * by_node[node_in(i)]; });
  };
  double sum = total(table.exact_value), sum_log = total(table.exact_log);
  int below = table.below ? count_at(NODE_BELOW, taken) : 0;
  int above = table.above ? count_at(NODE_ABOVE, taken) : 0;
  if (lane() == 0)
    tally = {tally.sum + sum, tally.sum_log + sum_log, tally.count + count, tally.below + below,
             tally.above + above};
}

// A multinomial draw by successive binomials. At each node the densest component goes last and
// takes what is left: that saves the costliest draw, keeps every chance under one half, and
// keeps the undrawn density, a running difference, clear of cancellation.
// Leaves `densities.total` freshly summed.
INLINE void allocate(const Dice& dice, const Table& table, const Curve* curves, int components,
                     Densities& densities, Tally* tallies) {
  Row<float> scratch, undrawn, chance, uniforms;
  Row<int> densest, left, taken;
  Row<float>&total = densities.total, &highest = undrawn;

  each_slot(table.slots, [&](int i) { total[i] = highest[i] = densest[i] = 0; });
  for (int k = 0; k < components; ++k) {
    const Row<float>& density = densities.of(k, curves[k], table, scratch);
    each_slot(table.slots, [&](int i) {
      densest[i] = density[i] > highest[i] ? k : densest[i];
      highest[i] = at_least(density[i], highest[i]);
      total[i] += density[i];
    });
    if (lane() == 0) tallies[k] = {};
  }

  each_slot(table.slots, [&](int i) { undrawn[i] = total[i], left[i] = table.count[i]; });
  node_uniforms(dice, 0, table.slots, uniforms);
  for (int k = 0; k < components; ++k) {
    const Row<float>& density = densities.of(k, curves[k], table, scratch);
    each_slot(table.slots, [&](int i) {
      float share = density[i] * float(densest[i] != k);
      chance[i] = share / undrawn[i];
      undrawn[i] -= share;
    });
    if (!draw_binomials(dice, k, table.slots, left, chance, uniforms, taken)) continue;
    each_slot(table.slots, [&](int i) { left[i] -= taken[i]; });
    add_to_tally(tallies[k], table, taken);
  }

  for (int k = 0; k < components; ++k) {
    each_slot(table.slots, [&](int i) { taken[i] = left[i] * (densest[i] == k); });
    add_to_tally(tallies[k], table, taken);
  }
  team_sync();
}
