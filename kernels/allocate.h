// Eq. 12 on a table: splits each node's count among the components.
#pragma once
#include "binomial.h"
#include "densities.h"

// All that the Gibbs updates need to know about each component's samples.
struct Tallies {
  double sum[COMPONENT_ROOM], sum_log[COMPONENT_ROOM];  // over the uncensored ones
  int count[COMPONENT_ROOM], below[COMPONENT_ROOM], above[COMPONENT_ROOM];

  INLINE int uncensored(int k) const { return count[k] - below[k] - above[k]; }

  INLINE void clear(int k) { sum[k] = sum_log[k] = count[k] = below[k] = above[k] = 0; }

  INLINE void add(int k, const Table& table, const Row<int>& taken) {
    auto total = [&](const double* by_node) {
      return sum_nodes<double>(table.slots, [&](int i) { return taken[i] * by_node[node_in(i)]; });
    };
    int samples = sum_nodes<int>(table.slots, [&](int i) { return taken[i]; });
    if (samples == 0) return;
    double values = total(table.exact_value), logs = total(table.exact_log);
    if (lane() == 0) sum[k] += values, sum_log[k] += logs, count[k] += samples;
    if (lane() == NODE_BELOW % WIDTH) below[k] += taken[NODE_BELOW / WIDTH];
    if (lane() == NODE_ABOVE % WIDTH) above[k] += taken[NODE_ABOVE / WIDTH];
  }
};

// Splits `left` among the labels [first, last), as a multinomial draw by successive binomials. At
// each node the densest goes last and takes what is left: that saves the costliest draw, keeps
// every chance under one half, and keeps the undrawn density, a running difference, clear of
// cancellation. The tail's samples come back in `left`.
INLINE void split(const Dice& dice, const Table& table, const Densities& densities, int count,
                  int first, int last, Row<int>& left, Row<float>& uniforms, Tallies& tallies) {
  Row<float> scratch, highest, undrawn, chance;
  Row<int> densest, taken, in_tail;
  auto factor_of = [&](int k) { return densities.components.rescaled[k == TAIL ? count - 1 : k]; };
  each_slot(table.slots, [&](int i) {
    undrawn[i] = 0x1p-125f;  // lest an empty node's chances be 0 / 0
    highest[i] = densest[i] = in_tail[i] = 0;
  });
  for (int k = first; k < last; ++k) {
    const Row<float>& density = densities.of(k, scratch);
    float factor = factor_of(k);
    each_slot(table.slots, [&](int i) {
      float share = factor * density[i];
      densest[i] = share > highest[i] ? k : densest[i];
      highest[i] = at_least(share, highest[i]);
      undrawn[i] += share;
    });
  }

  auto give = [&](int k) {
    if (k != TAIL) return tallies.add(k, table, taken);
    each_slot(table.slots, [&](int i) { in_tail[i] += taken[i]; });
  };
  for (int k = first; k < last; ++k) {
    const Row<float>& density = densities.of(k, scratch);
    float factor = factor_of(k);
    each_slot(table.slots, [&](int i) {
      float share = densest[i] == k ? 0 : factor * density[i];
      chance[i] = quotient(share, undrawn[i]);
      undrawn[i] -= share;
    });
    if (!draw_binomials(dice, k - TAIL, table.slots, left, chance, uniforms, taken)) continue;
    each_slot(table.slots, [&](int i) { left[i] -= taken[i]; });
    give(k);
  }
  for (int k = first; k < last; ++k) {
    each_slot(table.slots, [&](int i) { taken[i] = densest[i] == k ? left[i] : 0; });
    give(k);
  }
  each_slot(table.slots, [&](int i) { left[i] = in_tail[i]; });
}

INLINE void allocate(const Dice& dice, const Table& table, const Densities& densities, int count,
                     Tallies& tallies) {
  Row<float> uniforms;
  Row<int> left;
  each_component(count, [&](int k) { tallies.clear(k); });
  team_sync();
  each_slot(table.slots, [&](int i) { left[i] = table.exact_count[node_in(i)]; });
  node_uniforms(dice, 0, table.slots, uniforms);
  // The front, and then the tail if it has any samples.
  int first = TAIL, last = densities.front;
  do {
    split(dice, table, densities, count, first, last, left, uniforms, tallies);
    first = last, last = count;
  } while (any_node(table.slots, [&](int i) { return left[i] > 0; }));
  team_sync();
}
