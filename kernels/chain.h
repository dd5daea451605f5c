// One chain: what an iteration does, and which iterations are kept.
#pragma once
#include "gibbs.h"
#include "pair_moves.h"
#include "swaps.h"

struct ChainSpace {  // shared by a team
  Component components[MAX_COMPONENTS];
  Curve curves[MAX_COMPONENTS];
  Tally tallies[MAX_COMPONENTS];
  PairSpace pairs;
};

// Runs iterations [begin, end), keeping every `thin`-th from `first_kept` on.
struct Schedule { int begin, end, first_kept, thin; };

struct Accepted { i64 swaps, pair_moves; };

// Only the components are carried between iterations, so a run can be cut anywhere.
INLINE void advance_chain(const Model& model, const Table& table, int chain, Schedule schedule,
                          ChainSpace& space, Component* state, Part* draws,
                          float* log_likelihoods, Accepted& accepted) {
  Component* components = space.components;
  int size = model.components;
  Densities densities;
  Accepted made = {};
  for (int k = lane(); k < size; k += WIDTH) components[k] = state[k];
  team_sync();

  for (int iteration = schedule.begin; iteration < schedule.end; ++iteration) {
    Dice dice = {model.key, u32(chain), u32(iteration)};
    if (lane() == 0) made.swaps += swap_labels(dice, model, components);
    team_sync();

    for (int k = lane(); k < size; k += WIDTH)
      space.curves[k] = Curve(model, table, components[k], log(components[k].mean));
    team_sync();
    densities.rebuild(space.curves, size, table);
    if (model.pair_moves > 0)
      made.pair_moves +=
          move_pairs(dice, model, table, components, space.curves, densities, space.pairs);
    allocate(dice, table, space.curves, size, densities, space.tallies);

    int since = iteration + 1 - schedule.first_kept;
    if (since > 0 && since % schedule.thin == 0) {
      i64 draw = since / schedule.thin - 1;
      for (int k = lane(); k < size; k += WIDTH)
        draws[draw * size + k] = {float(components[k].weight), float(components[k].shape),
                                  float(components[k].mean), float(space.tallies[k].count)};
      float log_likelihood = sum_nodes<float>(table.slots, [&](int i) {
        return float(table.count[i]) * (log_f(densities.total[i]) - table.log_value[i]);
      });
      if (lane() == 0) log_likelihoods[draw] = log_likelihood;
    }

    update_components(dice, model, table, space.tallies, components);
    update_sticks(dice, model, space.tallies, components, space.pairs.onward);
    team_sync();
  }

  for (int k = lane(); k < size; k += WIDTH) state[k] = components[k];
  if (lane() == 0) accepted = {accepted.swaps + made.swaps, accepted.pair_moves + made.pair_moves};
}
