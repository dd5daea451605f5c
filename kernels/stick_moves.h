// Metropolis moves on the sticks, with the allocations summed out.
//
// Gibbs changes a light component's count by about its square root, so the light ones take many
// iterations to swell or die away together. One move on a stick scales all those after it.
#pragma once
#include "densities.h"

struct StickSpace {  // shared by a team
  double own[COMPONENT_ROOM], later[COMPONENT_ROOM];  // factors on a weight, and on those after it
  float needed[COMPONENT_ROOM];                       // log-likelihood ratio
};

// As far as the prior expects samples to reach. The number must not depend on the state.
INLINE int sticks_to_move(const Model& model, double concentration) {
  float reach = float(concentration) * log_f(model.samples + 1) + 2;
  return model.pair_moves ? int(at_most(reach, float(model.size() - 1))) : 0;
}

// A stick's move leaves every other stick as it was, so all proposals are made first.
INLINE void move_sticks(const Dice& dice, const Model& model, const Table& table, int sticks,
                        Components& components, Densities& densities, StickSpace& space) {
  float samples = model.samples;
  each_component(sticks, [&](int k) INLINED {
    Words words = dice.stream(STICK_MOVES, k).next();
    float u = uniform_f(words.a) - 0.5f, reached = samples * float(components.onward[k]);
    float scale = quotient(7 * exp_f(-uniform_f(words.b)), sqrtf(1 + reached / 100));
    double odds = exp_f(scale * (u > 0 ? u + 0.25f : u - 0.25f));
    double weight = components.weight[k] + 1e-300, beyond = components.onward[k + 1];
    double own = quotient(weight + beyond, weight + odds * beyond);
    space.own[k] = own, space.later[k] = own * odds;
    // In logit V the prior is V (1 - V)^alpha.
    space.needed[k] = log_uniform(words.c) - rough_log_f(own) -
                      float(components.concentration[k]) * rough_log_f(own * odds);
  });
  team_sync();

  // From the last stick to the first, so that the density after each is a running sum.
  Row<float> scratch, later, total;
  const Row<float>& tail = densities.of(TAIL, scratch);
  each_slot(table.slots, [&](int i) { later[i] = tail[i]; });
  for (int k = densities.front - 1; k >= 0; --k) {
    const Row<float>& density = densities.of(k, scratch);
    float own = 0, onward = 0;  // the factors, less one
    if (k < sticks) {
      own = space.own[k] - 1, onward = space.later[k] - 1;
      auto proposed = [&](int i) {
        float change = own * density[i] + onward * later[i];
        return total[i] = at_least(densities.total[i] + change, FLOOR);
      };
      if (table.log_likelihood_ratio(proposed, densities.total) > space.needed[k]) {
        each_slot(table.slots, [&](int i) { densities.total[i] = total[i]; });
      } else {
        own = onward = 0;
        team_sync();  // every lane has read the proposal
        if (lane() == 0) space.own[k] = space.later[k] = 1;
      }
    }
    each_slot(table.slots,
              [&](int i) { later[i] = (1 + onward) * later[i] + (1 + own) * density[i]; });
  }

  // Each weight takes its own stick's factor, and those of the sticks before it.
  team_sync();
  if (double carried = 1; lane() == 0)
    for (int k = 0; k <= sticks; ++k) {
      space.own[k] = carried * (k < sticks ? space.own[k] : 1);
      carried *= space.later[k];
    }
  team_sync();
  for (int k = lane(); k < model.size(); k += WIDTH) {
    components.weight[k] *= space.own[at_most(k, sticks)];
    components.rescaled[k] = space.own[at_most(k, sticks)];
  }
}
