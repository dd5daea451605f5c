// Label swaps. Stick breaking favours heavy components first, and Gibbs cannot reorder them.
#pragma once
#include "components.h"

INLINE void exchange(double* pair) {
  double first = pair[0];
  pair[0] = pair[1], pair[1] = first;
}

// With R_k the weight from component k on, the weights' prior is proportional to
// w_last^(alpha - 1) / prod R_k, so swapping k and k + 1 changes only R_(k+1), and all even k,
// then all odd k, can be tried at once. Returns the number of swaps that this lane made.
INLINE int swap_labels(const Dice& dice, const Model& model, Components& components,
                       float* levels) {
  double *weight = components.weight, *onward = components.onward;
  int made = 0, pairs = model.size() - 2;
  for (int pass = 0; pass < model.swap_passes; ++pass) {
    each_component(pairs,
                   [&](int k) { levels[k] = uniform_f(dice.stream(SWAPS, k, pass).next().a); });
    team_sync();
    for (int parity = 0; parity < 2; ++parity) {
      for (int k = parity + 2 * lane(); k < pairs; k += 2 * WIDTH) {
        double swapped = onward[k + 2] + weight[k];
        // Without the 0.9, runs of near-equal weights would rotate in a fixed cycle.
        if (!(levels[k] * at_least(swapped, onward[k + 1]) < 0.9 * onward[k + 1])) continue;
        exchange(weight + k), exchange(components.shape + k), exchange(components.mean + k);
        onward[k + 1] = swapped;
        ++made;
      }
      team_sync();
    }
  }
  return made;
}
