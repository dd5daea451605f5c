// Moves that rewire boxes and leave their curve all but as it was.
//
// The data fix a step function's jumps, but not which jump up and which jump down make one box.
// Moves of one box at a time would have to undo a jump in order to pair it afresh.
#pragma once
#include "lark_jumps.h"

namespace lark {

// A box seen from one of its edges. The curve changes by `jump` at `near`, and back at `far`.
struct Box {
  float near, far, jump;

  INLINE Atom atom() const {
    return {{near < far ? jump : -jump, (near + far) / 2, fabsf(far - near) / 2}};
  }
};

// Between two neighbouring points, or beyond all of them. The data cannot see an edge move in it.
struct Gap {
  float low, high;

  INLINE bool holds(float time) const { return low < time && time <= high; }
  INLINE float draw(Luck& luck) const { return low + luck.uniform() * (high - low); }
  INLINE float log_size() const { return log_f(high - low); }
};

// Edges 2j and 2j + 1 are the left and the right one of atom j. The background is a box that
// spans the data.
class Boxes {
  Chain& chain;
  const Model& model;

  INLINE int edges() const { return 2 * (chain.state.count + 1); }
  INLINE int any_edge_of_a_pulse(Luck& luck) const { return 2 + luck.below(edges() - 2); }
  static INLINE float inwards(int edge) { return edge % 2 ? -1 : 1; }

  INLINE Box box(int edge) const {
    const Atom& atom = chain.atoms[edge / 2];
    float reach = inwards(edge) * (atom.is_background ? TIME_LIMIT : atom[BREADTH]);
    return {atom[TIME] - reach, atom[TIME] + reach, inwards(edge) * atom[HEIGHT]};
  }

  INLINE Gap gap_at(float time) const {
    const Axis& axis = chain.axis;
    int next = at_least(axis.blocks_before(time) - 1, 0) * BLOCK;
    while (next < axis.points && axis.times[next] < time) ++next;
    float limit = TIME_LIMIT + model.max_width;
    return {next ? axis.times[next - 1] : -limit, next < axis.points ? axis.times[next] : limit};
  }

  // Of the edges in a gap, leaving out the atom of edge `own`: how many, and one at random.
  struct Company { int size, edge; };

  OUTLINE Company company(Luck& luck, Gap gap, int own) const {
    Company found = {};
    for (int edge = 0; edge < edges(); ++edge)
      if (edge / 2 != own / 2 && gap.holds(box(edge).near) && luck.below(++found.size) == 0)
        found.edge = edge;
    return found;
  }

  INLINE Atom with_jump_added(int edge, float jump) const {
    Atom atom = chain.atoms[edge / 2];
    float rise = inwards(edge) * jump;
    if (!atom.is_background) atom[HEIGHT] += rise;
    for (int d = LEVELS; atom.is_background && model.levels() >> d; ++d)
      atom[d] += rise * model.response[(d - LEVELS) % model.channels][0];
    return atom;
  }

  // How the two halves of a cut box differ in height, and where the whole lies between them.
  struct Step { float deviation, share; };

  INLINE Step draw_step(Luck& luck) const {
    return {model.min_height * luck.between(0.1f, 2), luck.uniform()};
  }

  // The proposal ratio of a cut of one of `count` boxes, in a gap with `others` edges already.
  static INLINE float log_cut_ratio(int count, Gap gap, int others, Step step, float jump) {
    float there = others / square(2.0f * count), back = 1 / (2.0f * (count + 1) * (others + 1));
    float jacobian = 0.5f;  // from a box's edges to its time and width
    return log_f(jacobian * back / there) + 2 * gap.log_size() -
           log_normal_density(jump, step.deviation);
  }

  // Takes an edge from one end of another box to its other end. That box takes over the jump.
  OUTLINE bool hinge(Luck& luck) const {
    if (chain.state.count == 0) return false;
    int edge = any_edge_of_a_pulse(luck);
    Box moved = box(edge);
    Gap from = gap_at(moved.near);
    Company partners = company(luck, from, edge);
    if (partners.size == 0) return false;
    Gap to = gap_at(box(partners.edge).far);
    moved.near = to.draw(luck);
    Change change;
    chain.take(change, edge / 2);
    chain.take(change, partners.edge / 2);
    change.after.add(moved.atom());
    change.after.add(with_jump_added(partners.edge, moved.jump));
    float choices = float(partners.size) / company(luck, to, edge).size;
    return chain.attempt(luck, change, log_f(choices) + to.log_size() - from.log_size());
  }

  // Two boxes with like jumps exchange the edges that make them.
  OUTLINE bool trade(Luck& luck) const {
    if (chain.state.count < 2) return false;
    int edge = any_edge_of_a_pulse(luck), other = any_edge_of_a_pulse(luck);
    Box first = box(edge), second = box(other);
    if (edge / 2 == other / 2 || !(fabsf(first.jump - second.jump) < 2 * model.min_height))
      return false;
    Change change;
    chain.take(change, edge / 2);
    chain.take(change, other / 2);
    change.after.add(Box{second.near, first.far, first.jump}.atom());
    change.after.add(Box{first.near, second.far, second.jump}.atom());
    return chain.attempt(luck, change, 0);
  }

  // Makes two boxes of one, which meet at another's edge. Beyond that box, they nearly cancel.
  OUTLINE bool cut(Luck& luck) const {
    int count = chain.state.count;
    if (count == 0 || count == model.capacity) return false;
    int edge = any_edge_of_a_pulse(luck), other = luck.below(edges() - 2);
    Box whole = box(edge);
    Gap gap = gap_at(box(other < edge / 2 * 2 ? other : other + 2).near);
    if (gap.holds(whole.near) || gap.holds(whole.far)) return false;
    Step step = draw_step(luck);
    float jump = step.deviation * luck.normal(), onward = whole.jump + step.share * jump;
    Change change;
    chain.take(change, edge / 2);
    change.after.add(Box{gap.draw(luck), whole.near, jump - onward}.atom());
    change.after.add(Box{gap.draw(luck), whole.far, onward}.atom());
    int others = company(luck, gap, edge).size;
    return chain.attempt(luck, change, log_cut_ratio(count, gap, others, step, jump));
  }

  OUTLINE bool join(Luck& luck) const {
    int count = chain.state.count;
    if (count < 2) return false;
    int edge = any_edge_of_a_pulse(luck);
    Box first = box(edge);
    Gap gap = gap_at(first.near);
    Company partners = company(luck, gap, edge);
    if (partners.size < 2 || partners.edge < 2) return false;
    Box second = box(partners.edge);
    if (gap.holds(first.far) || gap.holds(second.far)) return false;
    Step step = draw_step(luck);
    float jump = first.jump + second.jump;
    Change change;
    chain.take(change, edge / 2);
    chain.take(change, partners.edge / 2);
    change.after.add(Box{first.far, second.far, second.jump - step.share * jump}.atom());
    return chain.attempt(luck, change,
                         -log_cut_ratio(count - 1, gap, partners.size - 1, step, jump));
  }

 public:
  INLINE explicit Boxes(Chain& chain) : chain(chain), model(chain.model) {}

  INLINE bool rewire(Luck& luck) const {
    switch (luck.below(6)) {
      case 0: return hinge(luck);
      case 1: return cut(luck);
      case 2: return join(luck);
      default: return trade(luck);  // most are turned down at once, at no cost
    }
  }
};

}  // namespace lark
