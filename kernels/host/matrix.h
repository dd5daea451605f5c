// What the host's loops are written with. gpumix/loops.py reads their signatures and calls them.
#pragma once
#include <algorithm>
#include <vector>

#include "../portable.h"

// A NumPy array in C order, with a row for each series.
template <class T>
struct Matrix {
  T* data;
  i64 columns;
  T* operator[](i64 row) const { return data + row * columns; }
};

// The order of additions is spelled out: it vectorises, and cannot depend on a row's alignment.
template <class Sum = double, class Term>
INLINE Sum sum_over(i64 count, Term term) {
  constexpr int PARTS = 128 / sizeof(Sum);
  Sum parts[PARTS] = {}, rest = 0;
  i64 base = 0;
  for (; base + PARTS <= count; base += PARTS) {
#pragma omp simd
    for (int i = 0; i < PARTS; ++i) parts[i] += term(base + i);
  }
  for (; base < count; ++base) rest += term(base);
  for (int half = PARTS / 2; half > 0; half /= 2)
    for (int i = 0; i < half; ++i) parts[i] += parts[i + half];
  return parts[0] + rest;
}

template <class T>
INLINE bool is_present(T value) { return value == value; }

template <class T>
INLINE T or_zero(T value) { return is_present(value) ? value : 0; }

// A NaN value stays NaN.
template <class T>
INLINE T clipped(T value, T lowest, T highest) {
  return std::min(std::max(value, lowest), highest);
}
