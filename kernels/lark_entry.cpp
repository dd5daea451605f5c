// LARK's entry points, for both the GPU and the CPU. Each handles the items [first, last).
#include "lark_sweep.h"

using namespace lark;

constexpr float FIRST_POWER = 0.02f;
constexpr int SPARE_PULSES = 4;  // an empty curve needs moves too

// An item is one chain of one series, with all its rungs. Arrays are in C order:
//   values, weights  (series, rung, channel, point)
//   states, ledgers  (series, chain, rung)
//   atoms            (series, chain, rung, capacity + 1)
//   scratch          (series, chain, scratch_rows, channel, point)
//   flyers           (series, chain, capacity + 1)
//   kept_...         (series, chain, draw, ...), where a pulse has its first `stored` coordinates
// The likelihood is brought in gradually until `annealed`, and the length of an iteration follows
// the number of pulses until `first_kept`.
KERNEL advance_curves(int first, int last, const Model* models, const float* times,
                      const float* bins, const float* widest, const float* values,
                      const float* weights, int points, int chains, int rungs, int begin, int end,
                      int annealed, int first_kept, int thin, int kept, int stored,
                      int scratch_rows, State* states, Atom* atoms, Ledger* ledgers, float* scratch,
                      Flyer* flyers, State* kept_states, Atom* kept_backgrounds,
                      float* kept_pulses, float* kept_log_likelihoods) {
  each_team<Quadratic>(first, last, [&](i64 item, Quadratic& local) {
    i64 series = item / chains;
    const Model& model = models[series];
    i64 row = i64(model.channels) * points;
    float *curves = scratch + item * scratch_rows * row, *shift = curves + rungs * row;
    float* slopes = shift + row;
    float* rows = slopes + (SLOPES + model.channels - 1) / model.channels * row;
    Flyer* own_flyers = flyers + item * (model.capacity + 1);

    auto load = [&](int rung, float power) {
      i64 own = item * rungs + rung, data = (series * rungs + rung) * row;
      return Chain{model, {times, bins, widest, points}, {values + data, weights + data},
                   states[own], atoms + own * (model.capacity + 1), curves + rung * row, shift,
                   slopes, power * model.power};
    };
    auto save = [&](int rung, const Chain& chain) {
      team_sync();
      if (lane() == 0) states[item * rungs + rung] = chain.state;
      team_sync();
    };
    auto keep = [&](i64 draw, const Chain& chain) {
      float fit = log_likelihood(chain), *pulses = kept_pulses + draw * model.capacity * stored;
      for (int j = lane(); j < chain.state.count; j += WIDTH)
        for (int d = 0; d < stored; ++d) pulses[j * stored + d] = chain.atoms[j + 1][d];
      if (lane() != 0) return;
      kept_states[draw] = chain.state;
      kept_backgrounds[draw] = chain.atoms[0];
      kept_log_likelihoods[draw] = fit;
    };

    for (int iteration = begin; iteration < end; ++iteration) {
      auto turn = [&](int rung) {
        return Turn{model.key, u32(iteration), u32(item % chains), u32(rung)};
      };
      float power = iteration < annealed ? powf(FIRST_POWER, 1 - float(iteration) / annealed) : 1;
      int since = iteration + 1 - first_kept;
      for (int rung = 0; rung < rungs; ++rung) {
        Chain chain = load(rung, power);
        Ledger& ledger = ledgers[item * rungs + rung];
        // A length that went on following the state would bias the draws.
        if (since <= 0 && lane() == 0)
          ledger.moves = model.moves_per_pulse * (chain.state.count + SPARE_PULSES);
        team_sync();
        sweep(chain, turn(rung), ledger.moves, ledger, local, rows, own_flyers);
        if (rung == 0 && since > 0 && since % thin == 0)
          keep(item * kept + since / thin - 1, chain);
        save(rung, chain);
      }
      for (int rung = iteration % 2; rung + 1 < rungs; rung += 2) {
        Chain cold = load(rung, 1), thinner = load(rung + 1, 1);
        ledgers[item * rungs + rung].note(SWAP, swap_rungs(cold, thinner, turn(rung).for_swap()));
        save(rung, cold);
        save(rung + 1, thinner);
      }
    }
  });
}

// An item is one draw. `pulses` is (draw, capacity, stored), and `sums` (draw, channel, point).
KERNEL sum_pulses(int first, int last, const Model* model, const float* times, const float* bins,
                  const float* widest, int points, const int* counts, const float* narrowings,
                  const float* pulses, int capacity, int stored, float* sums) {
  each_team<char>(first, last, [&](i64 item, char&) {
    Painter brush = {*model, {times, bins, widest, points}, narrowings[item]};
    float* rows = sums + item * model->channels * points;
    brush.clear(rows, brush.axis.all());
    for (int j = 0; j < counts[item]; ++j) {
      Atom atom = {};
      for (int d = 0; d < stored; ++d) atom[d] = pulses[(item * capacity + j) * stored + d];
      brush.add(atom, 1, rows, brush.loose_span(atom));
    }
  });
}
