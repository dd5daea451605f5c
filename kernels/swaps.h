// Label swaps. Stick breaking favours heavy components first, and Gibbs cannot reorder them.
#pragma once
#include "model.h"
#include "random.h"

// With R_k the weight from component k on, the weights' prior is proportional to
// w_last^(alpha - 1) / prod R_k, so swapping k and k + 1 changes only R_(k+1).
// Run by one lane. Returns the number of swaps made.
INLINE int swap_labels(const Dice& dice, const Model& model, Component* components) {
  Stream stream = dice.stream(SWAPS, 0);
  Words words = {};
  int made = 0, tried = 0, last = model.components - 1;
  for (int pass = 0; pass < model.swap_passes; ++pass) {
    double beyond = components[last].weight;
    for (int k = last - 2; k >= 0; --k) {
      words = tried++ % 4 ? Words{words.b, words.c, words.d, 0} : stream.next();
      Component earlier = components[k], later = components[k + 1];
      // Without the 0.9, runs of near-equal weights would rotate in a fixed cycle.
      double level = uniform(words.a);
      if (level < 0.9 && level * (beyond + earlier.weight) < 0.9 * (beyond + later.weight)) {
        components[k] = later;
        components[k + 1] = earlier;
        ++made;
      }
      beyond += components[k + 1].weight;
    }
  }
  return made;
}
