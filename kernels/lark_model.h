// What a LARK chain is told about its series, and the prior that follows from it.
#pragma once
#include "random.h"

namespace lark {

constexpr int MAX_CHANNELS = 8;  // and energy bands
constexpr float IMPOSSIBLE = -1e30f;
constexpr float TIME_LIMIT = 0.55f;  // the data span [-0.5, 0.5]

enum Kernel : int { GAUSSIAN, CUT_GAUSSIAN, LAPLACE, BOX, EXPONENTIAL, NORRIS, GIG };
enum Noise : int { NORMAL, POISSON, NEGATIVE_BINOMIAL, GAMMA };

// A pulse's coordinates. Those from SKEW on are its marks, which have normal priors.
enum Coordinate : int { HEIGHT, TIME, BREADTH, SKEW, TAIL, LAG, SHARES };
constexpr int LEVELS = SKEW;  // where the background keeps its left ends, then its right ends
constexpr int COORDINATES = LEVELS + 2 * MAX_CHANNELS;

// One term of the curve. The background is an atom too, so that the same moves serve it.
struct Atom {
  float at[COORDINATES];
  int is_background;

  INLINE float& operator[](int coordinate) { return at[coordinate]; }
  INLINE float operator[](int coordinate) const { return at[coordinate]; }
};

INLINE bool has(u32 set, int coordinate) { return set >> coordinate & 1; }

INLINE float log_normal_density(float offset, float deviation) {
  return -square(offset / deviation) / 2 - log_f(2.50662827f * deviation);
}

// Mirrors MODEL in gpumix/lark/curve/records.py, which explains the fields.
struct Model {
  u64 key;
  int kernel, noise, channels, bands, capacity, symmetric, trend;
  u32 free, smooth;
  int observed, group_limit, moves_per_pulse, probes_per_move, rewires_per_move, flight_steps;
  float slide_share, birth_share, split_share, widest_probe, power;
  float alpha, beta, min_height, max_height, log_height_mass, min_width, max_width;
  float count_shape, count_rate, mark_spread[COORDINATES];
  float level_centre[MAX_CHANNELS], level_spread, min_level;
  float precision_centre[MAX_CHANNELS], precision_spread, max_log_precision;
  float narrowing_centre, narrowing_spread;
  float widest_bin, log_energy[MAX_CHANNELS], response[MAX_CHANNELS][MAX_CHANNELS];

  INLINE u32 levels() const { return ((1u << (trend ? 2 : 1) * channels) - 1) << LEVELS; }
  INLINE u32 free_in(const Atom& atom) const { return atom.is_background ? levels() : free; }

  // The prior odds of one more pulse, with the Poisson rate integrated out.
  INLINE float log_crowding(int count) const {
    return log_f((count_shape + count) / (count_rate + 1));
  }

  INLINE float log_height_prior(float height) const {
    float size = symmetric ? fabsf(height) : height;
    if (!(size > min_height && size < max_height)) return IMPOSSIBLE;
    return -(1 + alpha) * log_f(size) - beta * size - log_height_mass;
  }

  // How far a mark or a level lies from the centre of its prior.
  INLINE float off_centre(const Atom& atom, int coordinate) const {
    float centre = atom.is_background ? level_centre[(coordinate - LEVELS) % channels] : 0;
    return atom[coordinate] - centre;
  }

  // Normalised for a pulse, since their number changes.
  OUTLINE float log_prior(const Atom& atom) const {
    float sum = 0;
    for (int d = SKEW; free_in(atom) >> d; ++d) {
      if (!has(free_in(atom), d)) continue;
      if (atom.is_background && !(atom[d] > min_level)) return IMPOSSIBLE;
      sum += log_normal_density(off_centre(atom, d), scale(atom, d));
    }
    if (atom.is_background) return sum;
    float width = atom[BREADTH];
    if (!(fabsf(atom[TIME]) < TIME_LIMIT && width > min_width && width < max_width))
      return IMPOSSIBLE;
    return sum + log_height_prior(atom[HEIGHT]) -
           log_f(2 * TIME_LIMIT * width * log_f(max_width / min_width));
  }

  INLINE float log_prior_slope(const Atom& atom, int d) const {
    if (d >= SKEW) return -off_centre(atom, d) / square(scale(atom, d));
    if (d == HEIGHT) return -(1 + alpha + beta * fabsf(atom[d])) / atom[d];
    return d == BREADTH ? -1 / atom[d] : 0;
  }

  struct Range { float low, high; };

  // Within which a coordinate can move without a jump.
  INLINE Range range(const Atom& atom, int d) const {
    if (atom.is_background) return {d >= LEVELS ? min_level : IMPOSSIBLE, -IMPOSSIBLE};
    if (d == HEIGHT)
      return atom[d] > 0 ? Range{min_height, max_height} : Range{-max_height, -min_height};
    if (d == TIME) return {-TIME_LIMIT, TIME_LIMIT};
    return d == BREADTH ? Range{min_width, max_width} : Range{IMPOSSIBLE, -IMPOSSIBLE};
  }

  // A change of this size in a coordinate makes a different atom of it.
  INLINE float scale(const Atom& atom, int coordinate) const {
    if (atom.is_background) return level_spread;
    if (coordinate == HEIGHT) return fabsf(atom[HEIGHT]);
    return coordinate <= BREADTH ? atom[BREADTH] : mark_spread[coordinate];
  }
};

// The random numbers of one move. Every lane of a team draws the same ones.
struct Luck {
  Stream stream;
  Words words = {};
  int left = 0;

  INLINE u32 word() {
    if (left-- == 0) words = stream.next(), left = 3;
    words = {words.b, words.c, words.d, words.a};
    return words.d;
  }
  INLINE float uniform() { return uniform_f(word()); }
  INLINE int below(int limit) { return int(u64(word()) * u32(limit) >> 32); }
  INLINE int member(u32 set) {
    int size = 0;
    for (u32 rest = set; rest; rest &= rest - 1) ++size;
    for (int d = 0, skip = below(size);; ++d)
      if (has(set, d) && skip-- == 0) return d;
  }
  INLINE float between(float low, float high) {  // uniform in the logarithm
    return low * exp_f(uniform() * log_f(high / low));
  }
  OUTLINE float normal() {
    float radius = sqrtf(-2 * log_f(uniform()));
    return radius * cosf(3.14159265f * uniform());
  }
  // A NaN ratio is a rejection.
  INLINE bool accepts(float log_ratio) { return log_f(uniform()) < log_ratio; }
};

}  // namespace lark
