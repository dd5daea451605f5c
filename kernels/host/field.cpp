// The log posterior of a LARK field and its Hamiltonian trajectories, for gpumix/lark/field/.
// posterior.py lays out the coordinates. Trajectories are in single precision: their rounding
// errors cost acceptance but cause no bias, because the density that judges them is in double.
#include <memory>

#include "field_smoothers.h"
#include "field_sources.h"

namespace {

struct Priors {
  Values<double> centre, mixing, exposures, contrasts;
  double gamma_shape, gamma_mean;       // of every term's size
  double log_median, precision, power;  // of the first term's
};

template <class T>
std::vector<Values<T>> split(Matrix<const double> table, i64 length) {
  std::vector<Values<T>> rows;
  for (i64 start = 0; start < table.columns; start += length)
    rows.emplace_back(table.data + start, length);
  return rows;
}

// The force of the flood of gpumix/lark/field/flooding.py.
struct Flood {
  std::vector<Values<float>> centres;  // along each coordinate
  Values<float> bandwidths, heights;
  int first = 0;
  float power = 0;
  Values<float> bumps = heights;

  void repel(const float* position, float* gradient) {
    if (!heights.size) return;
    bumps.clear();
    for (int k = 0; k < bandwidths.size; ++k) {
      const float at = position[first + k], scale = 1 / bandwidths[k];
      each_slot(bumps.size, [&](int i) { bumps[i] -= square(scale * (at - centres[k][i])) / 2; });
    }
    each_slot(bumps.size, [&](int i) INLINED { bumps[i] = heights[i] * exponential(bumps[i]); });
    const float total = sum(bumps);
    for (int k = 0; k < bandwidths.size; ++k) {
      const float away = position[first + k] * total - dot(bumps, centres[k]);
      gradient[first + k] += power * away / ((1 + total) * square(bandwidths[k]));
    }
  }
};

template <class T>
struct Model {
  Priors priors;
  Sparse<T> design;
  Values<int> observation;
  Values<T> reach;
  std::vector<Values<T>> terms, relative;  // over the rows; the first term is the latent one

  std::unique_ptr<Smoother<T>> smoother;
  Roaming<T> roaming;
  Sources<T> sources;

  Values<T> counts, masses, field, multipliers, rows, means, by_rows, by_field, by_masses;
  Values<double> normals, shares, log_sizes, coefficients, by_normals, by_log_sizes;
  double mean_field = 0;

  Model(Priors given, Sparse<T> design, Matrix<const int> observation, Matrix<const double> reach,
        Matrix<const double> excess, Matrix<const double> relative)
      : priors(given), design(std::move(design)), observation(observation), reach(reach),
        terms(split<T>(excess, observation.columns)),
        relative(split<T>(relative, observation.columns)) {
    multipliers = rows = by_rows = Values<T>(observation.columns);
    terms.insert(terms.begin(), rows);
    counts = means = Values<T>(observation.data[observation.columns - 1] + 1);
    field = by_field = Values<T>(reach.columns);
    normals = by_normals = priors.centre;
    shares = log_sizes = coefficients = by_log_sizes = priors.exposures;
  }

  void attach(Smoother<T>* kernel, i64 columns, i64 source_count) {
    smoother.reset(kernel);
    masses = by_masses = Values<T>(columns);
    sources = Sources<T>(source_count);
  }

  int globals() const { return shares.size + normals.size; }
  int first_ratio() const { return normals.size - relative.size(); }
  i64 first_gate() const { return globals() + sources.values.size; }
  i64 first_shift() const { return first_gate() + sources.values.size; }
  bool roams() const { return roaming.homes.size; }

  void observe(Matrix<const double> given, i64 chain) {
    std::copy_n(given[chain], counts.size - 1, counts.data());
  }

  void read(const T* position) {
    read_globals(position);
    sources.read(position + globals(), position + first_gate(), normals[0]);
    if (roams())
      roaming.place(sources.values, position + first_shift(), masses);
    else
      masses = sources.values;
    expect(position[0]);
  }

  void read_globals(const T* position) {
    for (int i = 0; i < normals.size; ++i) {
      normals[i] = priors.centre[i];
      for (int j = 0; j < normals.size; ++j)
        normals[i] += priors.mixing[i * normals.size + j] * position[shares.size + j];
    }
    double total = 0;
    for (int term = 0; term < shares.size; ++term) {
      double logit = 0;
      for (int k = 1; k < shares.size; ++k)
        logit += position[k] * priors.contrasts[(k - 1) * shares.size + term];
      total += shares[term] = exp(logit);
    }
    for (int term = 0; term < shares.size; ++term) shares[term] /= total;
  }

  // From the masses to each observation's mean.
  void expect(double log_total) {
    smoother->smooth(masses, &normals[1], field);
    design.times(field, terms[0]);
    mean_field = dot(field, reach);
    rows.clear();
    for (int term = 0; term < shares.size; ++term) {
      // Dividing by the mean field is a shear, so it needs no Jacobian.
      log_sizes[term] = log_total + log(shares[term] / (term ? 1 : mean_field));
      const T coefficient = coefficients[term] = exp(log_sizes[term]) / priors.exposures[term];
      each_slot(rows.size, [&](int i) { rows[i] += coefficient * terms[term][i]; });
    }
    if (relative.empty()) {  // each observation is then one row
      means = rows;
      return;
    }
    multipliers.clear(), means.clear();
    for (size_t factor = 0; factor < relative.size(); ++factor) {
      const T log_ratio = normals[first_ratio() + factor];
      each_slot(rows.size, [&](int i) { multipliers[i] += log_ratio * relative[factor][i]; });
    }
    each_slot(rows.size, [&](int i) INLINED {
      multipliers[i] = exponential(multipliers[i]);
      rows[i] *= multipliers[i];
    });
    for (i64 i = 0; i < rows.size; ++i) means[observation[i]] += rows[i];
  }

  double size_score() const { return log_sizes[0] - priors.power * normals[0] - priors.log_median; }

  // This and what follows rely on `read`.
  double log_density(const T* position) const {
    double density = sum_over(means.size - 1, [&](i64 i) { return counts[i] * log_d(means[i]); });
    density -= means[means.size - 1];
    for (int term = 0; term < shares.size; ++term)
      density += priors.gamma_shape * (log_sizes[term] - exp(log_sizes[term]) / priors.gamma_mean);
    density -= priors.precision * square(size_score()) / 2;
    for (int i = shares.size; i < globals(); ++i) density -= square(position[i]) / 2;
    for (i64 i = 0; i < roaming.homes.size; ++i) density -= square(position[first_shift() + i]) / 2;
    return density + sources.log_prior(position + globals(), position + first_gate());
  }

  // The likelihood's gradients by the field, the log sizes and the log risk ratios.
  void pull_back_likelihood() {
    Values<T>& by_means = relative.empty() ? by_rows : means;
    each(means.size, [&](i64 i) { by_means[i] = counts[i] / means[i]; });
    by_means[means.size - 1] = -1;
    if (!relative.empty()) {
      each(rows.size, [&](i64 i) { by_rows[i] = by_means[observation[i]]; });
      each(rows.size, [&](i64 i) { rows[i] *= by_rows[i], by_rows[i] *= multipliers[i]; });
      for (size_t factor = 0; factor < relative.size(); ++factor)
        by_normals[first_ratio() + factor] = dot(rows, relative[factor]);
    }
    for (int term = 0; term < shares.size; ++term)
      by_log_sizes[term] = coefficients[term] * dot(by_rows, terms[term]);
    design.transposed_times(by_rows, by_field);
    const T coefficient = coefficients[0];
    each(by_field.size, [&](i64 i) { by_field[i] *= coefficient; });
  }

  void differentiate(const T* position, T* gradient) {
    pull_back_likelihood();
    by_log_sizes[0] -= priors.precision * size_score();
    gradient[0] = 0;
    for (int term = 0; term < shares.size; ++term) {
      by_log_sizes[term] += priors.gamma_shape * (1 - exp(log_sizes[term]) / priors.gamma_mean);
      gradient[0] += by_log_sizes[term];
    }
    for (int k = 1; k < shares.size; ++k) {
      gradient[k] = 0;
      for (int term = 0; term < shares.size; ++term)
        gradient[k] += (by_log_sizes[term] - gradient[0] * shares[term]) *
                       priors.contrasts[(k - 1) * shares.size + term];
    }

    const T by_mean_field = by_log_sizes[0] / mean_field;
    each(by_field.size, [&](i64 i) { by_field[i] -= by_mean_field * reach[i]; });
    smoother->pull_back(by_field, roams() ? by_masses : sources.by_values, &by_normals[1]);
    if (roams()) {
      T* by_shifts = gradient + first_shift();
      const T* shifts = position + first_shift();
      roaming.pull_back(by_masses, sources.values, sources.by_values, by_shifts);
      each(roaming.homes.size, [&](i64 i) { by_shifts[i] -= shifts[i]; });
    }
    by_normals[0] =
        priors.precision * priors.power * size_score() +
        sources.pull_back(position + globals(), gradient + globals(), gradient + first_gate());
    for (int j = 0; j < normals.size; ++j) {
      double by_score = -position[shares.size + j];
      for (int i = 0; i < normals.size; ++i)
        by_score += by_normals[i] * priors.mixing[i * normals.size + j];
      gradient[shares.size + j] = by_score;
    }
  }
};

struct Models {
  Model<float> rough;
  Model<double> exact;
  Flood flood = {};
};

Models& models_at(i64 address) { return *reinterpret_cast<Models*>(address); }

}  // namespace

// These describe a model. Their arrays are flat, in a single row.

KERNEL new_field(i64 rows, Matrix<const int> starts, Matrix<const int> columns,
                 Matrix<const float> blocks, Matrix<const int> observation,
                 Matrix<const double> reach, Matrix<const double> excess,
                 Matrix<const double> relative, Matrix<const double> centre,
                 Matrix<const double> mixing, Matrix<const double> exposures,
                 Matrix<const double> contrasts, double gamma_shape, double gamma_mean,
                 double log_median, double precision, double power, i64* address) {
  const Priors priors{centre,     mixing,     exposures, contrasts, gamma_shape,
                      gamma_mean, log_median, precision, power};
  *address = reinterpret_cast<i64>(new Models{
      {priors, {starts, columns, blocks, reach.columns}, observation, reach, excess, relative},
      {priors, {starts, columns, blocks, reach.columns}, observation, reach, excess, relative}});
}

KERNEL delete_field(i64 rows, const i64* address) { delete &models_at(*address); }

KERNEL smooth_by_matrix(i64 rows, Matrix<const int> starts, Matrix<const int> columns,
                        Matrix<const float> blocks, i64 width, bool spills, i64 address) {
  auto attach = [&](auto& model, auto zero) {
    using T = decltype(zero);
    Sparse<T> matrix(starts, columns, blocks, width);
    model.attach(new MatrixSmoother<T>(std::move(matrix), spills, model.field.size), width, width);
  };
  attach(models_at(address).rough, 0.0f), attach(models_at(address).exact, 0.0);
}

// Sources that have no homes sit on the nodes.
KERNEL smooth_by_gaussian(i64 rows, Matrix<const double> homes, Matrix<const double> ranges,
                          int height, int width, double spacing, double floor, i64 address) {
  auto attach = [&](auto& model, auto zero) {
    using T = decltype(zero);
    if (homes.columns) model.roaming = Roaming<T>(height, width, homes, ranges);
    const i64 sources = homes.columns ? homes.columns / ranges.columns : height * width;
    model.attach(new GaussianSmoother<T>(height, width, spacing, floor), height * width, sources);
  };
  attach(models_at(address).rough, 0.0f), attach(models_at(address).exact, 0.0);
}

KERNEL flood_field(i64 rows, Matrix<const double> centres, Matrix<const double> bandwidths,
                   Matrix<const double> heights, int first, float power, i64 address) {
  models_at(address).flood = {split<float>(centres, heights.columns), bandwidths, heights, first,
                              power};
}

// These have a row for each chain.

KERNEL field_state(i64 rows, Matrix<const double> position, i64 address, Matrix<double> log_sizes,
                   Matrix<double> normals, Matrix<double> sources, Matrix<double> field) {
  auto& model = models_at(address).exact;
  for (i64 chain = 0; chain < rows; ++chain) {
    model.read(position[chain]);
    std::copy_n(model.log_sizes.data(), log_sizes.columns, log_sizes[chain]);
    std::copy_n(model.normals.data(), normals.columns, normals[chain]);
    std::copy_n(model.sources.values.data(), sources.columns, sources[chain]);
    std::copy_n(model.field.data(), field.columns, field[chain]);
  }
}

KERNEL field_density(i64 rows, Matrix<const double> position, Matrix<const double> counts,
                     i64 address, double* density) {
  auto& model = models_at(address).exact;
  for (i64 chain = 0; chain < rows; ++chain) {
    model.observe(counts, chain);
    model.read(position[chain]);
    density[chain] = model.log_density(position[chain]);
  }
}

KERNEL field_gradient(i64 rows, Matrix<const double> position, Matrix<const double> counts,
                      i64 address, Matrix<double> gradient) {
  auto& model = models_at(address).exact;
  for (i64 chain = 0; chain < rows; ++chain) {
    model.observe(counts, chain);
    model.read(position[chain]);
    model.differentiate(position[chain], gradient[chain]);
  }
}

// The likelihood's gradient by each column's mass, where all of them are 1.
KERNEL field_surplus(i64 rows, Matrix<const double> globals, Matrix<const double> counts,
                     i64 address, Matrix<double> surplus) {
  auto& model = models_at(address).exact;
  for (i64 chain = 0; chain < rows; ++chain) {
    model.observe(counts, chain);
    model.read_globals(globals[chain]);
    std::fill_n(model.masses.data(), model.masses.size, 1);
    model.expect(globals[chain][0]);
    model.pull_back_likelihood();
    model.smoother->pull_back(model.by_field, model.by_masses, &model.by_normals[1]);
    std::copy_n(model.by_masses.data(), surplus.columns, surplus[chain]);
  }
}

// As Target.leapfrog in hamiltonian.py. `root` is lower triangular.
KERNEL field_leapfrog(i64 rows, Matrix<float> position, Matrix<float> momentum,
                      Matrix<const float> strides, Matrix<const float> root, const int* steps,
                      Matrix<const double> counts, i64 address) {
  [[maybe_unused]] FlushDenormals flush;
  auto& model = models_at(address).rough;
  const int globals = model.globals();
  const i64 others = position.columns - globals;
  Values<float> gradient(position.columns);
  for (i64 chain = 0; chain < rows; ++chain) {
    float *x = position[chain], *p = momentum[chain];
    const float *stride = strides[chain], *factor = root[chain];
    model.observe(counts, chain);
    for (int step = 0;; ++step) {
      model.read(x);
      model.differentiate(x, gradient.data());
      models_at(address).flood.repel(x, gradient.data());
      const float kick = step == 0 || step == steps[chain] ? 0.5f : 1;
      for (int i = 0; i < globals; ++i)
        for (int j = 0; j <= i; ++j)
          p[j] += kick * stride[j] * factor[i * globals + j] * gradient[i];
      each(others, [&](i64 i) {
        p[globals + i] += kick * stride[globals + i] * gradient[globals + i];
      });
      if (step == steps[chain]) break;
      for (int i = 0; i < globals; ++i)
        for (int j = 0; j <= i; ++j) x[i] += factor[i * globals + j] * stride[j] * p[j];
      each(others, [&](i64 i) { x[globals + i] += stride[globals + i] * p[globals + i]; });
    }
  }
}
