// The Δ distance: a merge of two timelines.
#include <cfloat>
#include <cstring>

#include "drivers/all_pairs.hpp"
#include "drivers/distances.hpp"
#include "math/timeline.hpp"

namespace salfast {
namespace {

// Stands for an infinite cost, which would give NaN over an empty span of time.
constexpr double kHuge = 1e280;
// A merge waits for each comparison in turn, so several run side by side.
constexpr int kAbreast = 4, kTurns = 4;

Sequences<Step> steps_of(const Timelines& timelines) {
  Sequences<Step> steps;
  const Symbols& paths = timelines.paths;
  steps.values.resize(paths.values.size() + 2 * paths.size());
  for (ptrdiff_t i = 0, end = 0; i < paths.size(); ++i) {
    end += write_steps(timelines.starts[i], paths.begin(i), &timelines.dwells[paths.offsets[i]],
                       paths.length(i), &steps.values[end]);
    steps.offsets.push_back(end);
  }
  return steps;
}

// Times are never negative, so their bits order as they do, and integers compare sooner.
int64_t order_of(const Step* step) {
  int64_t bits;
  std::memcpy(&bits, &step->end, sizeof bits);
  return bits;
}

// Inlined into its caller, the loop runs out of registers.
[[gnu::noinline]] void merge(const Task<Step, double>& task, const double* costs,
                             ptrdiff_t row_length) {
  std::vector<Step> x;
  for (ptrdiff_t row = 0; row < task.rows.size(); ++row) {
    x.assign(task.x.begin(task.rows.begin + row), task.x.end(task.rows.begin + row) - 1);
    for (Step& step : x) step.page *= row_length;
    const ptrdiff_t steps = x.size();
    // A merge that has finished idles along these, while the others go on. They come before y's
    // end.
    x.resize(2 * steps + task.y.length(task.batch.begin) + kTurns, {DBL_MAX, 0});
    for (ptrdiff_t first = 0; first < task.batch.size(); first += kAbreast) {
      const Step *a[kAbreast], *b[kAbreast];
      double start[kAbreast], stop[kAbreast], now[kAbreast], sum[kAbreast] = {};
      for (int k = 0; k < kAbreast; ++k) {
        const ptrdiff_t y = std::min(task.batch.begin + first + k, task.batch.end - 1);
        now[k] = start[k] = std::max(x[0].end, task.y.begin(y)->end);
        stop[k] = std::max(start[k], std::min(x[steps - 1].end, task.y.end(y)[-2].end));
        a[k] = step_at(x.data(), x.data() + steps, start[k]);
        b[k] = step_at(task.y.begin(y), task.y.end(y) - 1, start[k]);
      }
      for (bool busy = true; busy;) {
#pragma GCC unroll 1
        for (int turn = 0; turn < kTurns; ++turn) {
#pragma GCC unroll 8
          for (int k = 0; k < kAbreast; ++k) {
            const double next = lesser(lesser(a[k]->end, b[k]->end), stop[k]);
            sum[k] += (next - now[k]) * costs[a[k]->page + b[k]->page];
            now[k] = next;
            const ptrdiff_t b_first = order_of(b[k]) < order_of(a[k]);
            a[k] += 1 - b_first;
            b[k] += b_first;
          }
        }
        busy = false;
        for (int k = 0; k < kAbreast; ++k) busy |= now[k] < stop[k];
      }
      for (int k = 0; k < std::min<ptrdiff_t>(kAbreast, task.batch.size() - first); ++k) {
        const double mean = sum[k] / (stop[k] - start[k]);
        task.out[row * task.stride + first + k] = mean > 2 * Table::kLargest ? INFINITY : mean;
      }
    }
  }
}

}  // namespace

void delta_distances(Timelines xs, std::optional<Timelines> ys, Table table, Execution run,
                     Sink& sink) {
  const UsedTable used(table, xs.paths, ys ? &ys->paths : nullptr, run);
  const UsedTable::Both<double> tables(used, kHuge);
  const Sequences<Step> x = steps_of(xs), y = ys ? steps_of(*ys) : Sequences<Step>{};
  all_pairs<double>(x, ys ? &y : nullptr, Plan{64, 4096, used.symmetric}, run, sink,
                    [&](const Task<Step, double>& task) {
                      const auto& rows = tables[!task.reversed];  // one for each page of x
                      merge(task, rows.costs.data(), rows.length);
                    });
}

}  // namespace salfast
