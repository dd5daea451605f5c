// Components, or proposals for them, as an array for each field so that lanes work side by side.
#pragma once
#include "gammas.h"
#include "table.h"

template <int ROOM>
struct alignas(WIDTH == 1 ? 64 : 16) Bank {
  double weight[ROOM], shape[ROOM], mean[ROOM];
  // `describe` derives these...
  double log_prior[ROOM], peak[ROOM], log_mean[ROOM];
  Curve curve[ROOM];
  // ...and `censor` the weighted chances beyond the limits.
  float below[ROOM], above[ROOM];

  INLINE void describe(int k, const Model& model) {
    double own_shape = shape[k], own_mean = mean[k];
    double own_log = log_d(own_mean), own_peak = log_peak(own_shape);
    log_prior[k] = model.log_prior(own_shape, own_mean, own_log);
    peak[k] = own_peak, log_mean[k] = own_log;
    curve[k].shape_to(log_d(weight[k] + 1e-300) + own_peak, own_shape, own_mean, own_log);
  }

  INLINE void censor(int k, const Model& model, const Table& table) {
    below[k] = above[k] = FLOOR;
    if (table.below)
      below[k] += weight[k] * table.chance_below(model, shape[k], peak[k], mean[k], log_mean[k]);
    if (table.above)
      above[k] += weight[k] * table.chance_above(model, shape[k], peak[k], mean[k], log_mean[k]);
  }

  INLINE void evaluate(int k, const Table& table, Row<float>& density) const {
    curve[k].evaluate(table, density);
    if (!table.censored()) return;
    if (lane() == NODE_BELOW % WIDTH) density[NODE_BELOW / WIDTH] = below[k];
    if (lane() == NODE_ABOVE % WIDTH) density[NODE_ABOVE / WIDTH] = above[k];
  }

  template <class Other>
  INLINE void take(int k, const Other& other, int from) {
    weight[k] = other.weight[from], shape[k] = other.shape[from], mean[k] = other.mean[from];
    log_prior[k] = other.log_prior[from], curve[k] = other.curve[from];
    below[k] = other.below[from], above[k] = other.above[from];
  }
};

struct Components : Bank<COMPONENT_ROOM> {
  double concentration[COMPONENT_ROOM];
  double onward[COMPONENT_ROOM];  // the weight from each component on

  INLINE void sum_onward(int count) {
    double sum = 0;
    if (lane() == 0)
      for (int k = count - 1; k >= 0; --k) onward[k] = sum += weight[k];
  }
};
