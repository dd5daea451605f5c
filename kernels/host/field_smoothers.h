// The kernels of gpumix/lark/field/smoothers.py and roaming.py. A pull-back turns a gradient by a
// step's result into those by its arguments, and relies on what the last forward step left behind.
#pragma once
#include "field_arrays.h"

template <class T>
struct Smoother {
  virtual ~Smoother() = default;
  virtual void smooth(const Values<T>& masses, const double* parameters, Values<T>& field) = 0;
  virtual void pull_back(const Values<T>& by_field, Values<T>& by_masses,
                         double* by_parameters) = 0;
};

// With `spills`, the matrix is added to the identity, weighted by the exponential of a parameter.
template <class T>
struct MatrixSmoother : Smoother<T> {
  Sparse<T> matrix;
  bool spills;
  Values<T> spill;
  T weight = 0;

  MatrixSmoother(Sparse<T> matrix, bool spills, i64 nodes)
      : matrix(std::move(matrix)), spills(spills), spill(nodes) {}

  void smooth(const Values<T>& masses, const double* parameters, Values<T>& field) override {
    matrix.times(masses, spills ? spill : field);
    if (!spills) return;
    weight = exp(parameters[0]);
    each(field.size, [&](i64 i) { field[i] = masses[i] + weight * spill[i]; });
  }

  void pull_back(const Values<T>& by_field, Values<T>& by_masses, double* by_parameters) override {
    matrix.transposed_times(by_field, by_masses);
    if (!spills) return;
    each(by_field.size, [&](i64 i) { by_masses[i] = by_field[i] + weight * by_masses[i]; });
    by_parameters[0] = weight * dot(by_field, spill);
  }
};

// A line is a lattice of height 1, and has no stretch.
template <class T>
struct GaussianSmoother : Smoother<T> {
  bool is_plane;
  T floor, total_mass = 0;
  double precision = 0, shear[3] = {};  // the kernel's log is precision * (shear . terms)
  Fourier<T> fourier;
  Complexes<T> of_kernel, of_masses, product;
  Values<T> kernel, by_kernel, terms[3];

  GaussianSmoother(int height, int width, double spacing, double floor_share)
      : is_plane(height > 1), floor(floor_share / height / width), fourier(height, width) {
    of_kernel = of_masses = product = fourier.buffer();
    kernel = by_kernel = terms[0] = terms[1] = terms[2] = Values<T>(height * width);
    auto offset = [&](int i, int length) { return spacing * (2 * i < length ? i : i - length); };
    for (int i = 0; i < kernel.size; ++i) {
      const double y = offset(i / width, height), x = offset(i % width, width);
      terms[0][i] = -(x * x + y * y) / 2, terms[1][i] = (x * x - y * y) / 2, terms[2][i] = x * y;
    }
  }

  void smooth(const Values<T>& masses, const double* parameters, Values<T>& field) override {
    precision = exp(-2 * parameters[0]);
    if (is_plane) shear[1] = parameters[1], shear[2] = parameters[2];
    shear[0] = sqrt(1 + square(shear[1]) + square(shear[2]));  // keeps the determinant at 1
    const T a = precision * shear[0], b = precision * shear[1], c = precision * shear[2];
    each(kernel.size, [&](i64 i) INLINED {
      kernel[i] = exponential(a * terms[0][i] + b * terms[1][i] + c * terms[2][i]);
    });
    const T scale = 1 / sum(kernel);
    each(kernel.size, [&](i64 i) { kernel[i] *= scale; });

    fourier.forward(kernel, of_kernel);
    fourier.forward(masses, of_masses);
    total_mass = of_masses.re[0];
    each_slot(fourier.spectrum_size(), [&](int i) {
      product.re[i] = of_kernel.re[i] * of_masses.re[i] - of_kernel.im[i] * of_masses.im[i];
      product.im[i] = of_kernel.re[i] * of_masses.im[i] + of_kernel.im[i] * of_masses.re[i];
    });
    fourier.inverse(product, field);
    const T least = floor * total_mass;
    each(field.size, [&](i64 i) { field[i] = std::max(field[i] + least, least / 2); });
  }

  // Both correlations are real, so one inverse gives both, once they are of a like size.
  void pull_back(const Values<T>& by_field, Values<T>& by_masses, double* by_parameters) override {
    fourier.forward(by_field, product);
    const T by_floor = floor * product.re[0], scale = 1 / total_mass;
    each_slot(fourier.spectrum_size(), [&](int i) {
      const T re = of_kernel.re[i] + scale * of_masses.im[i];
      const T im = scale * of_masses.re[i] - of_kernel.im[i];
      const T new_re = re * product.re[i] - im * product.im[i];
      product.im[i] = re * product.im[i] + im * product.re[i], product.re[i] = new_re;
    });
    fourier.inverse(product, by_masses, &by_kernel);
    const T mean = dot(by_kernel, kernel);
    each(kernel.size, [&](i64 i) {
      by_masses[i] += by_floor;
      by_kernel[i] = (by_kernel[i] - mean) * kernel[i];
    });
    double by_shear[3];
    for (int k = 0; k < 3; ++k) by_shear[k] = precision * total_mass * dot(by_kernel, terms[k]);
    by_parameters[0] = 0;
    for (int k = 0; k < 3; ++k) by_parameters[0] -= 2 * by_shear[k] * shear[k];
    for (int k = 1; k < 3 && is_plane; ++k)
      by_parameters[k] = by_shear[k] + by_shear[0] * shear[k] / shear[0];
  }
};

// Lays sources down on a lattice through quadratic splines. `shifts` has a row for each axis.
template <class T>
struct Roaming {
  struct Stencil {  // along one axis
    int nodes[3] = {};
    T weights[3] = {1, 0, 0}, slopes[3] = {};
  };
  int lengths[2] = {}, first_axis = 0;
  T ranges[2] = {}, cells = 0;
  Values<T> homes;
  std::vector<std::array<Stencil, 2>> stencils;

  Roaming() = default;
  Roaming(int height, int width, Matrix<const double> homes, Matrix<const double> given_ranges)
      : lengths{height, width}, first_axis(2 - given_ranges.columns), homes(homes),
        stencils(homes.columns / given_ranges.columns) {
    std::copy_n(given_ranges.data, given_ranges.columns, ranges + first_axis);
    cells = T(height) * width / stencils.size();
  }

  void place(const Values<T>& sources, const T* shifts, Values<T>& masses) {
    masses.clear();
    for (i64 source = 0; source < sources.size; ++source) {
      for (int axis = first_axis; axis < 2; ++axis) {
        const i64 i = (axis - first_axis) * sources.size + source;
        const int length = lengths[axis];
        const T place = homes[i] + ranges[axis] * shifts[i], nearest = rint(place);
        const T below = T(0.5) - (place - nearest), above = 1 - below;
        const T wrapped = nearest - length * floor((nearest + T(0.5)) / length);
        const int node = at_most(at_least(wrapped, T(0)), T(length - 1));  // even if it is NaN
        stencils[source][axis] = {
            {(node ? node : length) - 1, node, node + 1 < length ? node + 1 : 0},
            {below * below / 2, T(0.5) + below * above, above * above / 2},
            {-below, below - above, above}};
      }
      const auto& [y, x] = stencils[source];
      for (int row = 0; row < 3; ++row)
        for (int i = 0; i < 3; ++i)
          masses[y.nodes[row] * lengths[1] + x.nodes[i]] +=
              cells * sources[source] * y.weights[row] * x.weights[i];
    }
  }

  void pull_back(const Values<T>& by_masses, const Values<T>& sources, Values<T>& by_sources,
                 T* by_shifts) const {
    for (i64 source = 0; source < sources.size; ++source) {
      const auto& [y, x] = stencils[source];
      T by_mass = 0, by_place[2] = {};
      for (int row = 0; row < 3; ++row) {
        T level = 0, slope = 0;
        for (int i = 0; i < 3; ++i) {
          const T by_node = by_masses[y.nodes[row] * lengths[1] + x.nodes[i]];
          level += x.weights[i] * by_node, slope += x.slopes[i] * by_node;
        }
        by_mass += y.weights[row] * level;
        by_place[0] += y.slopes[row] * level, by_place[1] += y.weights[row] * slope;
      }
      by_sources[source] = cells * by_mass;
      for (int axis = first_axis; axis < 2; ++axis)
        by_shifts[(axis - first_axis) * sources.size + source] =
            by_place[axis] * ranges[axis] * cells * sources[source];
    }
  }
};
