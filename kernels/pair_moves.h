// Metropolis moves on pairs of components, with the allocations summed out.
#pragma once
#include "densities.h"
#include "proposals.h"

struct PairSpace {  // shared by a team
  Proposals proposals;
  MoveNoise noise;
  int movable[COMPONENT_ROOM];
};

// Tries the move to proposals i and AHEAD + i from components j and k.
INLINE bool try_move(const Table& table, const Proposals& proposals, int i,
                     Components& components, int j, int k, Densities& densities) {
  int other = Proposals::AHEAD + i, lower = at_most(j, k), upper = at_least(j, k);
  // The weights' prior (see swaps.h) changes between the two labels.
  double shift = proposals.weight[upper == j ? i : other] - components.weight[upper];
  auto between = [&](int l) { return (l > lower) & (l <= upper); };
  float log_prior = sum_own_components(upper + 1, [&](int l) {
    double onward = components.onward[l];
    float change = rough_log_f(quotient(float(onward), float(onward + shift)));
    return between(l) ? change : 0;
  });

  Row<float> density_j, density_k, total, scratch_j, scratch_k;
  proposals.evaluate(i, table, density_j);
  proposals.evaluate(other, table, density_k);
  const Row<float>&old_j = densities.of(j, scratch_j), &old_k = densities.of(k, scratch_k);
  auto proposed = [&](int n) {
    float others = at_least(densities.total[n] - old_j[n] - old_k[n], 0.0f);
    return total[n] = others + density_j[n] + density_k[n];
  };
  float log_ratio = table.log_likelihood_ratio(proposed, densities.total, log_prior);
  if (!(log_ratio > proposals.needed[i])) return false;  // a NaN is a rejection

  each_slot(table.slots, [&](int n) { densities.total[n] = total[n]; });
  densities.remember(j, density_j);
  densities.remember(k, density_k);
  team_sync();  // every lane has read what is about to change
  for (int side = lane(); side < 2; side += WIDTH)
    components.take(side ? k : j, proposals, side ? other : i);
  each_component(upper + 1, [&](int l) { components.onward[l] += between(l) ? shift : 0; });
  team_sync();
  return true;
}

// Returns the number of moves accepted.
INLINE int move_pairs(const Dice& dice, const Model& model, const Table& table,
                      Components& components, Densities& densities, PairSpace& space) {
  constexpr int AHEAD = Proposals::AHEAD, BATCH = MoveNoise::BATCH;
  // Lighter components hold a few samples, which Gibbs moves well enough.
  double min_weight = model.weight_of(6);
  int movables = 0, accepted = 0;
  for (int k = 0; k < at_most<int>(densities.front, model.size() - 1); ++k) {
    if (lane() == 0) space.movable[movables] = k;
    movables += components.weight[k] > min_weight;
  }
  if (movables < 2) return 0;
  // Longer series want smaller steps as well.
  float scale_range = 1.85f + at_least(log_ratio_f(model.samples + 1, 3637), 0.0f) / 2;
  Proposals& proposals = space.proposals;
  const MoveNoise& noise = space.noise;

  for (int done = 0, moves = model.pair_moves; done < moves; done += BATCH) {
    int stop = at_most(moves - done, BATCH), drawn = (stop + BLOCK - 1) / BLOCK * BLOCK;
    team_sync();
    space.noise.draw(dice, done, drawn, space.movable, movables, scale_range);
    for (int m = 0; m < stop;) {
      int start = at_most(m, drawn - AHEAD), end = at_most(start + AHEAD, stop);
      team_sync();
      proposals.prepare(model, table, components, noise, start, min_weight);
      team_sync();
      // The proposals hold until one involves a component that has moved since.
      auto bit = [](int label) { return 1u << label % 32; };
      for (u32 moved = 0; m < end; ++m) {
        int i = m - start, j = noise.first[m], k = noise.second[m];
        if (moved & (bit(j) | bit(k))) break;
        if (!(proposals.needed[i] < OUT_OF_REACH)) continue;
        if (try_move(table, proposals, i, components, j, k, densities)) {
          moved |= bit(j) | bit(k);
          ++accepted;
        }
      }
    }
  }
  return accepted;
}
