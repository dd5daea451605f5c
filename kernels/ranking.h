// A team's merge sort, and the ranks that follow from it. The host uses the search too.
#pragma once
#include "portable.h"

// The first index in [begin, end) that passes, else `end`. All after it must pass too.
template <class Test>
INLINE int first_passing(int begin, int end, Test passes) {
  int count = end - begin;
  for (; count > 1; count -= count / 2) begin += count / 2 * !passes(begin + count / 2 - 1);
  return begin + (count > 0 && !passes(begin));
}

struct alignas(16) Entry {
  double value;
  int place;  // where it stood before sorting
};

// Merges neighbouring sorted runs of length `run`. Each lane writes an equal stretch of the
// output, and finds by bisection where in the two runs that stretch begins.
INLINE void merge_runs(const Entry* from, Entry* to, int size, int run) {
  int out = i64(size) * lane() / WIDTH, own_end = i64(size) * (lane() + 1) / WIDTH;
  for (int begin = out - out % (2 * run); out < own_end; begin += 2 * run) {
    int middle = at_most(begin + run, size), end = at_most(middle + run, size);
    auto is_enough = [&](int i) { return from[middle + out - i - 1].value < from[i].value; };
    int left = first_passing(at_least(begin, out + middle - end), at_most(out, middle), is_enough);
    int right = middle + out - left;
    for (int stop = at_most(own_end, end); out < stop; ++out) {
      // Arithmetic, since a branch here would be mispredicted half the time.
      bool is_less = from[at_most(right, end - 1)].value < from[at_most(left, middle - 1)].value;
      int takes_right = (left == middle) | ((right < end) & is_less);
      to[out] = from[left + takes_right * (right - left)];
      right += takes_right;
      left += 1 - takes_right;
    }
  }
  team_sync();
}

// The two buffers trade places at each pass. The result is in `entries`.
INLINE void sort_entries(Entry*& entries, Entry*& spare, int size) {
  for (int run = 1; run < size; run *= 2) {
    Entry* merged = spare;
    merge_runs(entries, merged, size, run);
    spare = entries;
    entries = merged;
  }
}

// Twice the rank of sorted[i], counted from 0, where tied values share their mean rank.
INLINE int twice_rank(const Entry* sorted, int size, int i) {
  double own = sorted[i].value;
  int first = i, last = i;
  if (i > 0 && sorted[i - 1].value == own)
    first = first_passing(0, i, [&](int j) { return sorted[j].value == own; });
  if (i + 1 < size && sorted[i + 1].value == own)
    last = first_passing(i + 1, size, [&](int j) { return sorted[j].value != own; }) - 1;
  return first + last;
}
