// The entry point of the convergence diagnostics, for both the GPU and the CPU.
#include "diagnostics.h"

// An item is one of `teams`, which take the quantities in turn and so reuse their scratch.
//   draws    (quantity, chain, draw)
//   entries  (team, 2, chain, draw)
//   scores   (team, chain, draw)
KERNEL diagnose_chains(int first, int last, int teams, const double* draws, int quantities,
                       int chains, int length, const double* by_twice_rank, Entry* entries,
                       double* scores, Diagnosis* results) {
  each_team<char>(first, last, [&](i64 item, char&) {
    i64 size = i64(chains) * length;
    for (i64 quantity = item; quantity < quantities; quantity += teams) {
      Diagnosis found = diagnose(draws + quantity * size, chains, length, by_twice_rank,
                                 entries + item * 2 * size, scores + item * size);
      if (lane() == 0) results[quantity] = found;
      team_sync();
    }
  });
}
