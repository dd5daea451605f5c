// The flight, a Hamiltonian move of every atom and of the narrowing at once.
//
// Overlapping pulses leave long, curved ridges in the posterior, along which other moves only
// diffuse. Each coordinate needs a pace of its own, but one set by the start of the flight would
// not be reversible. So every pulse first throws out an anchor, a blurred copy of itself. The
// paces come from the anchors, and the flight samples the pulses given them.
#pragma once
#include "lark_chain.h"

namespace lark {

constexpr int NARROWING_AT = TIME;  // the background has no time, and carries this in its place
constexpr float TOP_PACE = 0.25f;   // where the data are silent, in slacks for each stride
constexpr float RUNAWAY = 12;       // a momentum, in standard deviations

// An atom in flight. Mirrors FLYER in gpumix/lark/curve/records.py.
struct Flyer {
  Atom atom, anchor;
  float slack[COORDINATES], pace[COORDINATES], momentum[COORDINATES], force[COORDINATES];
};

// Flyer j belongs to lane j % WIDTH, but every lane reads its atom.
class Flight {
  Chain& chain;
  const Model& model;
  Flyer* flyers;
  float* field;  // (channel, point)
  float blur;    // of the anchors, relative to the scale of each coordinate

  template <class Visit>
  INLINE void each_coordinate(int j, Visit visit) const {
    u32 moving = j ? model.free : model.levels() | (model.bands > 1) << NARROWING_AT;
    for (int d = 0; moving >> d; ++d)
      if (has(moving, d)) visit(d);
  }

  static INLINE bool in_logs(int d) { return d == HEIGHT || d == BREADTH; }
  static INLINE bool owns(int j) { return j % WIDTH == lane(); }

  // How far a coordinate is from its anchor's, in standard deviations.
  INLINE float strain(const Flyer& flyer, int d) const {
    if (in_logs(d)) return log_f(flyer.atom[d] / flyer.anchor[d]) / blur;
    return (flyer.atom[d] - flyer.anchor[d]) / flyer.slack[d];
  }

  // Each slack follows from coordinates of the anchor that are already drawn.
  OUTLINE void cast_anchor(Luck& luck, Flyer& flyer) const {
    Atom& anchor = flyer.anchor;
    auto cast = [&](int d, float scale) {
      flyer.slack[d] = blur * scale;
      anchor[d] += flyer.slack[d] * luck.normal();
    };
    for (int d = 0; model.free >> d; ++d) {
      if (in_logs(d)) {
        anchor[d] *= exp_f(blur * luck.normal());
        flyer.slack[d] = blur * fabsf(anchor[d]);
      } else if (has(model.free, d) && d != TIME && d != LAG) {
        cast(d, model.mark_spread[d]);
      }
    }
    // If a steep rise were blurred out of the data, the anchor would see no need to go slowly.
    float reach = at_most(2 * Shape(model.kernel, anchor).rise * anchor[BREADTH], 0.2f);
    cast(TIME, reach);
    if (has(model.free, LAG)) cast(LAG, at_most(reach / anchor[BREADTH], model.mark_spread[LAG]));
  }

  // Sums the field times each coordinate's slope into the forces. With the slopes squared, and the
  // data's information for a field, they are near the diagonal of the posterior's precision.
  template <bool SQUARED>
  OUTLINE void project(Atom Flyer::*which, float narrowing) const {
    Painter brush = {model, chain.axis, narrowing};
    int points = chain.axis.points;
    auto raised = [](float value) { return SQUARED ? value * value : value; };
    float by_narrowing = 0;
    for (int j = chain.state.count; j > 0; --j) {
      const Atom& atom = flyers[j].*which;
      float sums[COORDINATES] = {};
      Span span = brush.loose_span(atom);
      brush.each_band_of_slopes(atom, span, chain.slopes, [&](const auto& stroke, auto lever_of) {
        float dots[SLOPES] = {};
        for (int c = 0; c < model.channels; ++c) {
          float response = raised(model.response[c][stroke.index]);
          for (int s = 0; s < SLOPES && has(model.free, s) && response != 0; ++s) {
            const float *slope = chain.slopes + s * points, *own = field + c * points;
            dots[s] += response * sum_points(stroke.span,
                                             [=](int i) { return own[i] * raised(slope[i]); });
          }
        }
        each_coordinate(j, [&](int d) {
          Painter::Lever lever = lever_of(d);
          float sum = raised(lever.factor) * dots[lever.slope];
          sums[d] += sum;
          // In one band, the narrowing scales the width down and the lag up.
          float energy = model.log_energy[stroke.index];
          if (d == BREADTH || d == LAG)
            by_narrowing += raised((d == LAG ? energy : -energy) * atom[d]) * sum;
        });
      });
      if (owns(j)) each_coordinate(j, [&](int d) { flyers[j].force[d] = sums[d]; });
    }
    each_coordinate(0, [&](int d) {
      float sum = by_narrowing;
      if (d != NARROWING_AT) {
        const float* own = field + (d - LEVELS) % model.channels * points;
        float right = d - LEVELS >= model.channels, trend = model.trend;
        sum = sum_points(chain.axis.all(), [&](int i) {
          return own[i] * raised(1 - right + trend * (2 * right - 1) * chain.axis.progress(i));
        });
      }
      if (owns(0)) flyers[0].force[d] = sum;
    });
  }

  // A pace is `stride` times the coordinate's deviation with all others fixed.
  OUTLINE void take_off(Luck& luck, float stride) const {
    team_sync();
    for (int j = 0; j <= chain.state.count; ++j) {
      Flyer flyer = {chain.atoms[j], chain.atoms[j]};
      each_coordinate(j, [&](int d) { flyer.momentum[d] = luck.normal(); });
      if (j == 0) flyer.atom[NARROWING_AT] = chain.state.narrowing;
      else cast_anchor(luck, flyer);
      if (owns(j)) flyers[j] = flyer;
    }
    team_sync();

    // The data stand in for the curve, which must have no say in the paces.
    chain.each_channel(chain.axis.all(), [&](auto noise, int c, Span row) {
      float least = model.level_centre[c], power = chain.power, *own = field;
      Data data = chain.data;
      each_point(row, [=](int i) {
        own[i] = power * noise.information(data.weights[i], at_least(data.values[i], least));
      });
    });
    project<true>(&Flyer::anchor, model.narrowing_centre);
    for (int j = lane(); j <= chain.state.count; j += WIDTH)
      each_coordinate(j, [&](int d) {
        Flyer& flyer = flyers[j];
        float scale = j ? flyer.slack[d]
                        : d == NARROWING_AT ? model.narrowing_spread : model.level_spread;
        flyer.pace[d] = stride / sqrtf(flyer.force[d] + 1 / square(TOP_PACE * scale));
      });
  }

  // Leaves the curve in the chain's shift.
  OUTLINE void feel_forces() const {
    float narrowing = flyers[0].atom[NARROWING_AT];
    Painter brush = {model, chain.axis, narrowing};
    brush.clear(chain.shift, chain.axis.all());
    for (int j = 0; j <= chain.state.count; ++j)
      brush.add(flyers[j].atom, 1, chain.shift, brush.loose_span(flyers[j].atom));
    chain.each_channel(chain.axis.all(), [&](auto noise, int, Span row) {
      float power = chain.power, *own = field, *curve = chain.shift;
      Data data = chain.data;
      each_point(row, [=](int i) {
        own[i] = power * noise.information(data.weights[i], curve[i]) * (data.values[i] - curve[i]);
      });
    });
    project<false>(&Flyer::atom, narrowing);
  }

  INLINE float prior_force(int j, int d) const {
    const Flyer& flyer = flyers[j];
    if (j == 0 && d == NARROWING_AT)
      return (model.narrowing_centre - flyer.atom[d]) / square(model.narrowing_spread);
    float force = model.log_prior_slope(flyer.atom, d);
    if (j == 0) return force;
    return force - strain(flyer, d) / (in_logs(d) ? blur * flyer.atom[d] : flyer.slack[d]);
  }

  INLINE void kick(float share) const {
    for (int j = lane(); j <= chain.state.count; j += WIDTH)
      each_coordinate(j, [&](int d) {
        Flyer& flyer = flyers[j];
        flyer.momentum[d] += share * flyer.pace[d] * (flyer.force[d] + prior_force(j, d));
      });
  }

  // Bounces off the prior's bounds. False if the flight has blown up, as its reverse would too.
  INLINE bool drift() const {
    int lost = 0;
    team_sync();
    for (int j = lane(); j <= chain.state.count; j += WIDTH)
      each_coordinate(j, [&](int d) {
        float &place = flyers[j].atom[d], &momentum = flyers[j].momentum[d];
        Model::Range range = model.range(flyers[j].atom, d);
        place += flyers[j].pace[d] * momentum;
        float inside = at_most(at_least(place, range.low), range.high);
        if (inside != place) place = 2 * inside - place, momentum = -momentum;
        lost += !(fabsf(momentum) < RUNAWAY && place >= range.low && place <= range.high);
      });
    team_sync();
    return team_sum(lost) == 0;
  }

  // All but the likelihood's, and with the prior's taken relative to the chain's own atoms.
  OUTLINE float energy() const {
    float sum = 0;
    for (int j = lane(); j <= chain.state.count; j += WIDTH) {
      sum += model.log_prior(chain.atoms[j]) - model.log_prior(flyers[j].atom);
      each_coordinate(j, [&](int d) {
        sum += square(flyers[j].momentum[d]) / 2;
        if (j) sum += square(strain(flyers[j], d)) / 2;
        else if (d == NARROWING_AT)
          sum += square((flyers[0].atom[d] - model.narrowing_centre) / model.narrowing_spread) / 2;
      });
    }
    return team_sum(sum);
  }

 public:
  INLINE Flight(Chain& chain, Flyer* flyers, float* field)
      : chain(chain), model(chain.model), flyers(flyers), field(field) {}

  OUTLINE bool fly(Luck& luck) {
    blur = luck.between(0.1f, 0.4f);
    // Strides of many lengths need no tuning. The energy's error grows with the number of pulses.
    float crowd = at_least(chain.state.count / 20.0f, 1.0f);
    take_off(luck, luck.between(0.15f, 0.5f) / sqrtf(sqrtf(crowd)));
    float log_ratio = energy();
    feel_forces();
    for (int step = 0; step < model.flight_steps; ++step) {
      kick(step ? 1 : 0.5f);
      if (!drift()) return false;
      feel_forces();
    }
    kick(0.5f);
    if (!luck.accepts(log_ratio - energy() + chain.gain_of_repainting())) return false;

    chain.apply_shift(chain.axis.all());
    chain.state.narrowing = flyers[0].atom[NARROWING_AT];
    for (int j = lane(); j <= chain.state.count; j += WIDTH) chain.atoms[j] = flyers[j].atom;
    if (owns(0)) chain.atoms[0][NARROWING_AT] = 0;
    team_sync();
    return true;
  }
};

}  // namespace lark
