// Components, or proposals for them, as an array for each field so that lanes work side by side.
#pragma once
#include "censoring.h"
#include "gammas.h"
#include "table.h"

template <int ROOM>
struct alignas(WIDTH == 1 ? 64 : 16) Bank {
  double weight[ROOM], shape[ROOM], mean[ROOM];
  // `describe` derives the rest.
  double log_prior[ROOM], log_mean[ROOM];
  double peak[ROOM];  // the log of the weighted density of log x, at its highest
  Curve curve[ROOM];
  float beyond[2][ROOM];  // weighted chances, at the limits that have samples beyond them

  INLINE void describe(int count, const Model& model, const Table& table) {
    each_component(count, [&](int k) INLINED {
      double own_shape = shape[k], own_mean = mean[k];
      double own_log = log_d(own_mean);
      double height = log_d((square(weight[k]) + 1e-200) * own_shape * (1 / TWO_PI)) / 2 -
                      stirling_remainder(at_least(float(own_shape), 1e-30f));
      log_prior[k] = model.log_prior(own_shape, own_mean, own_log);
      peak[k] = height, log_mean[k] = own_log;
      curve[k].shape_to(height, own_shape, own_mean, own_log);
    });
#pragma unroll 1
    for (int end = 0; end < 2; ++end) {
      if (!(end == NODE_ABOVE ? table.above : table.below)) continue;
      float direction = end == NODE_ABOVE ? 1 : -1;
      double limit = end == NODE_ABOVE ? model.high : model.low;
      double log_limit = end == NODE_ABOVE ? table.log_high : table.log_low;
      Rounding rounding = {float(model.coarseness[end]), float(model.is_linear)};
      each_component(count, [&](int k) INLINED {
        double ratio = limit * reciprocal(mean[k]), drop = (ratio - 1) - (log_limit - log_mean[k]);
        beyond[end][k] = FLOOR + weight_beyond(direction, weight[k], shape[k], ratio,
                                               peak[k] - shape[k] * drop, rounding);
      });
    }
  }

  INLINE void evaluate(int k, const Table& table, Row<float>& density) const {
    curve[k].evaluate(table, density);
    auto censor = [&](int node) {
      if (lane() == node % WIDTH) density[node / WIDTH] = beyond[node][k];
    };
    if (table.below) censor(NODE_BELOW);
    if (table.above) censor(NODE_ABOVE);
  }

  // Takes over what a later move or the allocation will read.
  template <class Other>
  INLINE void take(int k, const Other& other, int from) {
    weight[k] = other.weight[from], shape[k] = other.shape[from], mean[k] = other.mean[from];
    log_prior[k] = other.log_prior[from], curve[k] = other.curve[from];
    for (int end = 0; end < 2; ++end) beyond[end][k] = other.beyond[end][from];
  }
};

struct Components : Bank<COMPONENT_ROOM> {
  double concentration[COMPONENT_ROOM];
  double onward[COMPONENT_ROOM + 1];  // the weight from each component on
  float rescaled[COMPONENT_ROOM];     // the factor on each weight since its curve was described

  INLINE void sum_onward(int count) {
    double sum = 0;
    if (lane() == 0)
      for (int k = count - 1; k >= 0; --k) onward[k] = sum += weight[k];
  }
};
