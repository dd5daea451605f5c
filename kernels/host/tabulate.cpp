// Cuts sorted samples into cells of two nodes, for gpumix/sampling/tabulate.py.
#include "matrix.h"

namespace {

// One series' distinct values, and the equal cells in log x that they fall in.
class Levels {
 public:
  explicit Levels(i64 room) : value(room), offset(room), cell(room), before(room + 1) {}

  void read(const double* ordered, i64 samples) {
    size = 0;
    for (i64 i = 0; i < samples; ++i) {
      before[size] = i;
      size += i == 0 || ordered[i] != ordered[i - 1];
    }
    before[size] = samples;
    for (i64 i = 0; i < size; ++i) {
      value[i] = ordered[before[i]];
      offset[i] = log(value[i] / value[0]);
    }
  }

  // Cuts the finest cells that fit, by bisection to 3%, and returns their width.
  double cut_finest(i64 nodes) {
    double width = size ? offset[size - 1] / (nodes / 2 - 0.5) : 0;  // always enough
    for (double halvings = 8; halvings >= 1 / 32.0; halvings /= 2) {
      double finer = width / exp2(halvings);
      cut(finer);
      if (nodes_needed() <= nodes) width = finer;
    }
    cut(width);
    return width;
  }

  template <class Emit>
  void each_node(Emit emit) const {
    for (i64 begin = 0, end; begin < size; begin = end) {
      for (end = begin + 1; end < size && cell[end] == cell[begin];) ++end;
      if (end - begin == 1) emit(value[begin], count(begin));
      else two_nodes(begin, end, emit);
    }
  }

  // Each count above `least`, with the larger of its neighbours' counts.
  template <class Emit>
  void each_tie(double least, Emit emit) const {
    for (i64 i = 0; i < size; ++i)
      if (count(i) > least)
        emit(count(i), at_least(i > 0 ? count(i - 1) : 0, i + 1 < size ? count(i + 1) : 0));
  }

 private:
  std::vector<double> value, offset, cell;  // an offset is the log of a value over the first
  std::vector<int> before;                  // how many samples lie under each value
  i64 size = 0;

  int count(i64 i) const { return before[i + 1] - before[i]; }

  void cut(double width) {
    for (i64 i = 0; i < size; ++i) cell[i] = floor(offset[i] / width);
  }

  // A cell takes two nodes, or one if it holds a single value.
  i64 nodes_needed() const {
    return at_most<i64>(size, 2) + sum_over(size - 2, [&](i64 i) {
             return cell[i + 2] != cell[i] ? 1.0 : 0.0;
           });
  }

  // They have the cell's mean and deviation exactly, and its skewness nearly. A cell with two
  // distinct values gets those back.
  template <class Emit>
  void two_nodes(i64 begin, i64 end, Emit emit) const {
    double total = before[end] - before[begin], sum = 0, squares = 0, cubes = 0;
    for (i64 i = begin; i < end; ++i) sum += count(i) * value[i];
    double mean = sum / total;
    for (i64 i = begin; i < end; ++i) {
      double centred = value[i] / mean - 1, spread = count(i) * square(centred);
      squares += spread;
      cubes += spread * centred;
    }
    double deviation = sqrt(squares / total);
    double skew = cubes / total / at_least(deviation * square(deviation), 1e-300);
    double lower = rint(total * (1 + skew / sqrt(4 + square(skew))) / 2);
    lower = at_most(at_least(lower, 1.0), total - 1);
    double upper = total - lower, lean = sqrt(upper / lower);
    emit(at_least(mean * (1 - deviation * lean), value[begin] / 2), lower);
    emit(mean * (1 + deviation / lean), upper);
  }
};

}  // namespace

// Of ordered[start:stop]. Nodes are written from column `used` on, which is moved past them.
KERNEL fill_tables(i64 rows, Matrix<const double> ordered, const i64* start, const i64* stop,
                   const double* least_tie, Matrix<double> values, Matrix<double> logs,
                   Matrix<int> counts, i64* used, double* widths, Matrix<int> ties,
                   Matrix<int> neighbours) {
  Levels levels(ordered.columns);
  for (i64 row = 0; row < rows; ++row) {
    i64 &node = used[row], tie = 0;
    levels.read(ordered[row] + start[row], at_most(stop[row], ordered.columns) - start[row]);
    widths[row] = levels.cut_finest(values.columns - node);
    levels.each_node([&](double value, int count) {
      if (node == values.columns) return;  // only a series that cannot be fitted overflows
      values[row][node] = value;
      logs[row][node] = log(value);
      counts[row][node++] = count;
    });
    levels.each_tie(least_tie[row], [&](int count, int neighbour) {
      if (tie == ties.columns) return;
      ties[row][tie] = count;
      neighbours[row][tie++] = neighbour;
    });
  }
}
