// One chain: what an iteration does, and which iterations are kept.
#pragma once
#include "censored_walk.h"
#include "gibbs.h"
#include "pair_moves.h"
#include "stick_moves.h"
#include "swaps.h"

struct ChainSpace {  // shared by a team
  Components components;
  DensityCache cache;
  union {
    float swap_levels[COMPONENT_ROOM];
    PairSpace pairs;
    StickSpace sticks;
    GibbsSpace gibbs;
  };
};

// Runs iterations [begin, end), keeping every `thin`-th from `first_kept` on.
struct Schedule { int begin, end, first_kept, thin; };

struct Accepted { i64 swaps, pair_moves; };

// Only the components are carried between iterations, so a run can be cut anywhere.
INLINE void advance_chain(const Model& model, const Table& table, int chain, Schedule schedule,
                          ChainSpace& space, Component* state, Part* draws,
                          float* log_likelihoods, Accepted& accepted) {
  Components& components = space.components;
  Densities densities = {table, components, space.cache};
  int size = model.size(), swaps = 0, pair_moves = 0;
  int sticks = sticks_to_move(model, state[0].concentration);
  for (int k = lane(); k < size; k += WIDTH) {
    components.weight[k] = state[k].weight, components.shape[k] = state[k].shape;
    components.mean[k] = state[k].mean, components.concentration[k] = state[k].concentration;
  }
  team_sync();

  for (int iteration = schedule.begin; iteration < schedule.end; ++iteration) {
    Dice dice = {model.key, u32(chain), u32(iteration)};
    components.sum_onward(size);
    swaps += swap_labels(dice, model, components, space.swap_levels);

    components.describe(size, model, table);
    team_sync();
    densities.rebuild(model, sticks);
    keep_in_step();
    pair_moves += move_pairs(dice, model, table, components, densities, space.pairs);
    team_sync();
    keep_in_step();
    move_sticks(dice, model, table, sticks, components, densities, space.sticks);
    team_sync();
    // Before the allocation, which needs the total density's registers.
    float log_likelihood = sum_nodes<float>(table.slots, [&](int i) {
      return table.count[i] * (rough_log_f(densities.total[i]) - table.log_value[i]);
    });
    allocate(dice, table, densities, size, space.gibbs.tallies);

    int since = iteration + 1 - schedule.first_kept;
    if (since > 0 && since % schedule.thin == 0) {
      i64 draw = since / schedule.thin - 1;
      for (int k = lane(); k < size; k += WIDTH)
        draws[draw * size + k] = {float(components.weight[k]), float(components.shape[k]),
                                  float(components.mean[k]), float(space.gibbs.tallies.count[k])};
      if (lane() == 0) log_likelihoods[draw] = log_likelihood;
    }

    keep_in_step();
    update_means(dice, model, components, space.gibbs);
    update_shapes(dice, model, components, space.gibbs);
    if (table.censored()) walk_censored(dice, model, table, components, space.gibbs);
    update_sticks(dice, model, components, space.gibbs);
    team_sync();
  }

  for (int k = lane(); k < size; k += WIDTH)
    state[k] = {components.weight[k], components.shape[k], components.mean[k],
                components.concentration[k]};
  swaps = team_sum(swaps);
  if (lane() == 0) accepted = {accepted.swaps + swaps, accepted.pair_moves + pair_moves};
}
