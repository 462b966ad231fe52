// Work on one pair at a time: a user's compiled function, and the warping path.
#include "drivers/all_pairs.hpp"
#include "drivers/distances.hpp"

namespace salfast {
namespace {

// row_costs(i, columns, costs) writes the costs of point i against those columns.
template <class RowCosts>
Path best_path(ptrdiff_t n, ptrdiff_t m, ptrdiff_t radius, Execution run, RowCosts row_costs) {
  enum Move : uint8_t { kDiagonal, kUp, kLeft };
  const Band allowed = band(n, m, radius);
  const auto columns_of = [&](ptrdiff_t i) {
    return Range{std::max<ptrdiff_t>(i + allowed.low, 0), std::min(i + allowed.high + 1, m)};
  };
  const ptrdiff_t width = std::min(m, allowed.high - allowed.low + 1);
  Buffer<uint8_t> moves;
  moves.reserve(n * width);
  std::vector<double> totals(m, INFINITY), costs(width);
  parallel_for(1, run, [&](size_t, int) {
    for (ptrdiff_t i = 0; i < n; ++i) {
      const Range columns = columns_of(i);
      row_costs(i, columns, costs.data());
      double* total = totals.data() + columns.begin;
      uint8_t* __restrict move = moves.data() + i * width;
      double left = INFINITY, diagonal = columns.begin ? total[-1] : i ? INFINITY : 0;
      for (ptrdiff_t j = 0; j < columns.size(); ++j) {
        const double up = total[j];
        move[j] = (up < diagonal) | (left < lesser(diagonal, up)) << 1;
        total[j] = left = warp_cell(costs[j], diagonal, up, left, std::plus<>());
        diagonal = up;
      }
      if (i % 16 == 15) checkpoint();
    }
  });

  Path path{totals.back(), {{n - 1, m - 1}}};
  for (ptrdiff_t i = n - 1, j = m - 1; i || j; path.steps.push_back({i, j})) {
    const int move = !i ? +kLeft : !j ? +kUp : moves.data()[i * width + j - columns_of(i).begin];
    i -= move < kLeft;
    j -= move != kUp;
  }
  std::reverse(path.steps.begin(), path.steps.end());
  return path;
}

}  // namespace

Path numeric_path(const Sequences<double>& x, const Sequences<double>& y, Measure measure,
                  Execution run) {
  const ptrdiff_t m = y.length(0), dims = y.dims;
  std::vector<double> across(y.values.size());  // by dimension, so that a row's costs vectorise
  for (ptrdiff_t j = 0; j < m; ++j) {
    for (ptrdiff_t d = 0; d < dims; ++d) across[d * m + j] = y.values[j * dims + d];
  }
  const bool euclidean = measure.cost == Cost::kEuclidean;
  return best_path(
      x.length(0), m, measure.radius, run, [&](ptrdiff_t i, Range columns, double* costs) {
        const auto each = [&](ptrdiff_t d, auto update) {
          const double point = x.values[i * dims + d], *others = &across[d * m + columns.begin];
          for (ptrdiff_t j = 0; j < columns.size(); ++j)
            costs[j] = update(costs[j], point - others[j]);
        };
        if (euclidean && dims == 1)
          return each(0, [](double, double gap) { return std::abs(gap); });
        each(0, [](double, double gap) { return gap * gap; });
        for (ptrdiff_t d = 1; d < dims; ++d)
          each(d, [](double sum, double gap) { return sum + gap * gap; });
        if (euclidean) each(0, [](double sum, double) { return std::sqrt(sum); });
      });
}

Path table_path(const Symbols& x, const Symbols& y, Table table, ptrdiff_t radius, Execution run) {
  return best_path(x.length(0), y.length(0), radius, run,
                   [&](ptrdiff_t i, Range columns, double* costs) {
                     for (ptrdiff_t j = columns.begin; j < columns.end; ++j)
                       *costs++ = table.checked(x.values[i], y.values[j]);
                   });
}

void function_distances(const Sequences<double>& xs, const Sequences<double>* ys,
                        PairFunction function, ptrdiff_t radius, Execution run, Sink& sink) {
  // Nothing is known of the function, and with batches of one the sets are never swapped.
  all_pairs<double>(xs, ys, Plan{1, 4096, false}, run, sink, [&](const Task<double, double>& task) {
    const ptrdiff_t j = task.batch.begin;
    for (ptrdiff_t i = task.rows.begin; i < task.rows.end; ++i) {
      const double distance = function(task.x.begin(i), task.x.length(i), task.y.begin(j),
                                       task.y.length(j), xs.dims, radius);
      if (std::isnan(distance))
        throw std::invalid_argument("cost: the function raised an exception or gave NaN");
      task.out[(i - task.rows.begin) * task.stride] = distance;
    }
  });
}

}  // namespace salfast
