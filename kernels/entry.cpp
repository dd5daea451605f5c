// The entry points, for both the GPU and the CPU. Each handles the items [first, last).
#include "chain.h"
#include "mixture.h"

// An item is one chain of one series, and the series are taken in `order`. Arrays are in C order:
//   values, logs, counts  (series, node)
//   states                (series, chain, component)
//   draws                 (series, chain, draw, component)
CREW_KERNEL advance_chains(int first, int last, const int* order, const Model* models,
                           const double* values, const double* logs, const int* counts, int nodes,
                           int chains, int begin, int end, int first_kept, int thin, int kept,
                           Component* states, Part* draws, float* log_likelihoods,
                           Accepted* accepted) {
  each_team_in_crews<ChainSpace>(first, last, [&](int place, ChainSpace& space) {
    int chain = place % chains;
    i64 series = order[place / chains], item = series * chains + chain, row = series * nodes;
    const Model& model = models[series];
    Table table(model, values + row, logs + row, counts + row);
    advance_chain(model, table, chain, {begin, end, first_kept, thin}, space,
                  states + item * model.size(), draws + item * kept * model.size(),
                  log_likelihoods + item * kept, accepted[item]);
  });
}

// An item is one draw. `arguments` is (series, figure) and `results` is (series, figure, draw).
KERNEL evaluate_draws(int first, int last, const Part* draws, int draws_per_series, int components,
                      const Hidden* hidden, const Figure* figures, int figure_count,
                      const double* arguments, double* results) {
  each_thread(first, last, [&](i64 item) {
    i64 series = item / draws_per_series, row = series * figure_count;
    i64 draw = item % draws_per_series;
    Mixture mixture(draws + item * components, components, hidden[series]);
    for (int f = 0; f < figure_count; ++f)
      results[(row + f) * draws_per_series + draw] =
          mixture.evaluate(figures[f], arguments[row + f]);
  });
}

// The remaining kernels expose the chains' building blocks, so that each can be tested alone.

KERNEL draw_words(int first, int last, const Words* counters, const u64* keys, Words* words) {
  each_thread(first, last, [&](int item) { words[item] = philox(counters[item], keys[item]); });
}

// An item is a limit, as a ratio to the mean. `chances` is (item, 2): below it and above it.
KERNEL censored_chances(int first, int last, double shape, double step, const double* ratios,
                        float* chances) {
  each_thread(first, last, [&](int item) {
    Rounding rounding = {float(square(step / ratios[item]) / 24), 1};
    double log_density = log_peak(shape) - shape * deviance(ratios[item], log(ratios[item]));
    for (int above = 0; above < 2; ++above)
      chances[2 * item + above] =
          weight_beyond(2 * above - 1, 1, shape, ratios[item], log_density, rounding);
  });
}

// An item is `count` draws.
KERNEL draw_log_gammas(int first, int last, int seed, int count, double shape, double* logs) {
  each_team<Gammas>(first, last, [&](i64 item, Gammas& gammas) {
    gammas.draw({u64(seed), 0, u32(item)}, MEANS, count, [&](int) { return shape; });
    for (int k = lane(); k < count; k += WIDTH) logs[item * count + k] = gammas.log(k);
  });
}

// An item is one draw at each of `nodes` pairs of trials and chance.
KERNEL draw_binomial_rows(int first, int last, int seed, int nodes, const int* trials,
                          const double* chances, int* results) {
  each_team<char>(first, last, [&](i64 item, char&) {
    Row<int> own_trials, drawn;
    Row<float> chance, uniforms;
    int slots = nodes / WIDTH;
    each_slot(slots, [&](int i) {
      own_trials[i] = trials[node_in(i)];
      chance[i] = chances[node_in(i)];
    });
    Dice dice = {u64(seed), 0, u32(item)};
    node_uniforms(dice, 0, slots, uniforms);
    bool any = draw_binomials(dice, 0, slots, own_trials, chance, uniforms, drawn);
    each_slot(slots, [&](int i) { results[item * nodes + node_in(i)] = any ? drawn[i] : 0; });
  });
}

#ifndef __CUDACC__
// The best of the x86-64 builds (see CMakeLists.txt) that this processor can run.
extern "C" __attribute__((visibility("default"))) int processor_level() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2"))
    return 1;
  return __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                 __builtin_cpu_supports("avx512bw")
             ? 4
             : 3;
#else
  return 1;
#endif
}
#endif
