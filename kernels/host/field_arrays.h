// The vectors, sparse matrices and Fourier transforms of a LARK field, in either precision.
#pragma once
#include <array>

#include "../special.h"
#include "matrix.h"

inline int whole_vectors(i64 count) { return (count + VECTOR - 1) / VECTOR * VECTOR; }

// Followed by at least a vector of zeros, which a loop may run over. One that writes there must
// clear it first: a NaN from one diverging trajectory would otherwise stay, and spoil all others.
template <class T>
class Values {
 public:
  Values() : Values(0) {}
  explicit Values(i64 count) : size(count), blocks(count / VECTOR + 2) {}

  template <class Given>
  Values(const Given* given, i64 count) : Values(count) { std::copy_n(given, count, data()); }

  template <class Given>
  Values(Matrix<const Given> given) : Values(given.data, given.columns) {}

  T* data() { return reinterpret_cast<T*>(blocks.data()); }
  const T* data() const { return reinterpret_cast<const T*>(blocks.data()); }
  T& operator[](i64 i) { return data()[i]; }
  T operator[](i64 i) const { return data()[i]; }
  void clear() { std::fill_n(data(), whole_vectors(size), T(0)); }

  i64 size;

 private:
  struct alignas(64) Block { T values[VECTOR]; };
  std::vector<Block> blocks;
};

template <class Visit>
INLINE void each(i64 count, Visit visit) {
#pragma omp simd
  for (i64 i = 0; i < count; ++i) visit(i);
}

template <class T>
INLINE T sum(const Values<T>& a) {
  return sum_nodes<T>(a.size, [&](int i) { return a[i]; });
}

template <class T>
INLINE T dot(const Values<T>& a, const Values<T>& b) {
  return sum_nodes<T>(a.size, [&](int i) { return a[i] * b[i]; });
}

constexpr float MIN_LOG = -40;  // smaller numbers would only turn subnormal in products

INLINE float exponential(float x) { return exp_f(at_most(at_least(x, MIN_LOG), 80.0f)); }
INLINE double exponential(double x) { return exp(std::max(x, double(MIN_LOG))); }
INLINE float log_one_plus(float x) { return log_f(1 + x) + (x - ((1 + x) - 1)) / (1 + x); }
INLINE double log_one_plus(double x) { return log1p(x); }

// SciPy's block format, in blocks of one column. Neighbouring rows mostly share their columns.
template <class T>
struct Sparse {
  static constexpr int HEIGHT = 8;  // as in gpumix/lark/field/native.py
  Values<int> starts, columns;
  Values<float> blocks;
  Values<T> partial_sums;

  Sparse(Matrix<const int> starts, Matrix<const int> columns, Matrix<const float> blocks, i64 width)
      : starts(starts), columns(columns), blocks(blocks), partial_sums(width * HEIGHT) {}

  OUTLINE void times(const Values<T>& x, Values<T>& product) const {
    for (i64 strip = 0; strip + 1 < starts.size; ++strip) {
      Column even = {}, odd = {};  // two sums, so that each need not wait for the last
      i64 k = starts[strip];
      for (; k + 1 < starts[strip + 1]; k += 2)
        add_block(even, k, x[columns[k]]), add_block(odd, k + 1, x[columns[k + 1]]);
      if (k < starts[strip + 1]) add_block(even, k, x[columns[k]]);
      reinterpret_cast<Column*>(product.data())[strip] = even + odd;
    }
  }

  OUTLINE void transposed_times(const Values<T>& x, Values<T>& product) {
    Column* sums = reinterpret_cast<Column*>(partial_sums.data());
    for (i64 strip = 0; strip + 1 < starts.size; ++strip) {
      const Column factors = reinterpret_cast<const Column*>(x.data())[strip];
      for (i64 k = starts[strip], end = starts[strip + 1]; k < end; ++k)
        add_block(sums[columns[k]], k, factors);
    }
    each(product.size, [&](i64 column) {
      const T* s = &partial_sums[column * HEIGHT];
      product[column] = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]));
    });
    partial_sums.clear();
  }

 private:
  typedef T Column __attribute__((vector_size(HEIGHT * sizeof(T))));
  typedef float Block __attribute__((vector_size(HEIGHT * sizeof(float))));

  template <class Factor>
  INLINE void add_block(Column& sum, i64 k, const Factor& factor) const {
    const Block block = reinterpret_cast<const Block*>(blocks.data())[k];
    sum += __builtin_convertvector(block, Column) * factor;
  }
};

template <class T>
struct Complexes {
  Values<T> re, im;
  explicit Complexes(i64 count = 0) : re(count), im(count) {}
};

// On lattices this small, a library's FFT spends most of its time setting up. This one transforms
// all of a table's columns side by side, transposes the table, and does so again. A line is folded
// into a table, and then needs a twist in between. Lengths have no prime factor over 5.
// Rows are padded to whole vectors with rubbish, which never mixes with the rest.
template <class T>
class Fourier {
 public:
  Fourier(int height, int width) {
    if (height == 1) {
      for (height = sqrt(width); width % height;) --height;
      twists = roots_of_unity(width);
      width /= height;
    }
    lengths = {height, width};
    roots = {roots_of_unity(height), roots_of_unity(width)};
    spare = buffer();
  }

  Complexes<T> buffer() const {
    return Complexes<T>(i64(whole_vectors(lengths[0])) * whole_vectors(lengths[1]));
  }

  i64 spectrum_size() const { return i64(lengths[1]) * whole_vectors(lengths[0]); }

  void forward(const Values<T>& values, Complexes<T>& spectrum) {
    const int width = lengths[1], pitch = whole_vectors(width);
    spectrum.im.clear();
    for (i64 row = 0; row < lengths[0]; ++row)
      each_slot(width, [&](int i) { spectrum.re[row * pitch + i] = values[row * width + i]; });
    transform(spectrum, 0);
  }

  // Overwrites the spectrum.
  void inverse(Complexes<T>& spectrum, Values<T>& real, Values<T>* imaginary = nullptr) {
    std::swap(spectrum.re, spectrum.im);  // which reverses the transform
    transform(spectrum, 1);
    unpad(spectrum.im, real);
    if (imaginary) unpad(spectrum.re, *imaginary);
  }

 private:
  std::array<int, 2> lengths;
  std::array<Complexes<T>, 2> roots;
  Complexes<T> twists, spare;

  static Complexes<T> roots_of_unity(int count) {
    Complexes<T> roots(count);
    for (int i = 0; i < count; ++i)
      roots.re[i] = cos(TWO_PI * i / count), roots.im[i] = -sin(TWO_PI * i / count);
    return roots;
  }

  void unpad(const Values<T>& table, Values<T>& values) const {
    const int width = lengths[1], pitch = whole_vectors(width);
    const T scale = T(1) / values.size;
    for (i64 row = 0; row < lengths[0]; ++row)
      each_slot(width, [&](int i) { values[row * width + i] = scale * table[row * pitch + i]; });
    std::fill_n(&values[values.size], VECTOR, T(0));
  }

  void transform(Complexes<T>& table, int first) {
    const int height = lengths[first], width = lengths[1 - first];
    const i64 pitch = whole_vectors(width), new_pitch = whole_vectors(height);
    transform_columns(table, roots[first], pitch);
    if (twists.re.size)
      for (int row = 0; row < height; ++row)
        each(width, [&](int i) {
          rotate(table.re[row * pitch + i], table.im[row * pitch + i], twists.re[row * i],
                 twists.im[row * i]);
        });
    transpose(table.re.data(), pitch, spare.re.data(), new_pitch, height, width);
    transpose(table.im.data(), pitch, spare.im.data(), new_pitch, height, width);
    std::swap(table, spare);
    transform_columns(table, roots[1 - first], new_pitch);
  }

  static INLINE void rotate(T& re, T& im, T cosine, T sine) {
    const T new_re = re * cosine - im * sine;
    im = re * sine + im * cosine, re = new_re;
  }

  // Each riffle of a tile rotates the bits of its indices by one, and it vectorises.
  static void transpose(const T* from, i64 pitch, T* to, i64 new_pitch, int height, int width) {
    constexpr int HALF = VECTOR * VECTOR / 2;
    auto riffle = [](const T* in, T* out) {
      for (int i = 0; i < HALF; ++i) out[2 * i] = in[i], out[2 * i + 1] = in[HALF + i];
    };
    for (int row = 0; row < height; row += VECTOR)
      for (int column = 0; column < width; column += VECTOR) {
        alignas(64) T tile[2 * HALF], other[2 * HALF];
        for (int i = 0; i < VECTOR; ++i)
          memcpy(tile + i * VECTOR, from + (row + i) * pitch + column, sizeof(T[VECTOR]));
        for (int done = 1; done < VECTOR; done *= 4) riffle(tile, other), riffle(other, tile);
        for (int i = 0; i < VECTOR; ++i)
          memcpy(to + (column + i) * new_pitch + row, tile + i * VECTOR, sizeof(T[VECTOR]));
      }
  }

  // Stockham's order, which leaves the result sorted.
  void transform_columns(Complexes<T>& table, const Complexes<T>& roots, i64 pitch) {
    for (int done = 1, left; (left = roots.re.size / done) > 1; std::swap(table, spare))
      done *= left % 4 == 0   ? stage<4>(table, roots, done, pitch)
              : left % 2 == 0 ? stage<2>(table, roots, done, pitch)
              : left % 3 == 0 ? stage<3>(table, roots, done, pitch)
                              : stage<5>(table, roots, done, pitch);
  }

  template <int RADIX>
  OUTLINE int stage(const Complexes<T>& from, const Complexes<T>& roots, int done, i64 pitch) {
    const int part = roots.re.size / RADIX, groups = part / done;
    const i64 run = done * pitch, apart = part * pitch;
    T cosines[RADIX], sines[RADIX], turn_re[RADIX], turn_im[RADIX];
    for (int k = 0; k < RADIX; ++k) cosines[k] = roots.re[k * part], sines[k] = roots.im[k * part];
    for (int group = 0; group < groups; ++group) {
      for (int k = 0; k < RADIX; ++k)
        turn_re[k] = roots.re[k * group * done], turn_im[k] = roots.im[k * group * done];
      const T *in_re = from.re.data() + group * run, *in_im = from.im.data() + group * run;
      T *out_re = &spare.re[group * RADIX * run], *out_im = &spare.im[group * RADIX * run];
      each_slot(run, [&](int i) INLINED {
        T x_re[RADIX], x_im[RADIX];
#pragma GCC unroll 5
        for (int r = 0; r < RADIX; ++r)
          x_re[r] = in_re[r * apart + i], x_im[r] = in_im[r * apart + i];
#pragma GCC unroll 5
        for (int k = 0; k < RADIX; ++k) {
          T re = x_re[0], im = x_im[0];
#pragma GCC unroll 5
          for (int r = 1; r < RADIX; ++r) {
            const int n = r * k % RADIX;
            if (n == 0) re += x_re[r], im += x_im[r];
            else if (2 * n == RADIX) re -= x_re[r], im -= x_im[r];
            else if (4 * n == RADIX) re += x_im[r], im -= x_re[r];
            else if (4 * n == 3 * RADIX) re -= x_im[r], im += x_re[r];
            else {
              re = re + x_re[r] * cosines[n] - x_im[r] * sines[n];
              im = im + x_re[r] * sines[n] + x_im[r] * cosines[n];
            }
          }
          if (k) rotate(re, im, turn_re[k], turn_im[k]);
          out_re[k * run + i] = re, out_im[k * run + i] = im;
        }
      });
    }
    return RADIX;
  }
};
