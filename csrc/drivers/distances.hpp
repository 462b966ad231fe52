// Distances between sequences. Without `ys`, each gives all pairs of `xs`.
//
// Sequences have at most kMostPoints points, which float32 lanes can count exactly. Numbers are
// finite, symbols lie within the table, and only the edit distance takes empty sequences.
#pragma once

#include <array>
#include <optional>

#include "drivers/cost_table.hpp"
#include "drivers/sinks.hpp"
#include "runtime/pool.hpp"

namespace salfast {

constexpr ptrdiff_t kMostPoints = 1 << 21;

struct Measure {
  Rule rule;
  Cost cost;
  ptrdiff_t radius;
  double indel;
};

// T is float or double, and is the precision of all arithmetic.
template <class T>
void numeric_distances(const Sequences<T>& xs, const Sequences<T>* ys, Measure measure,
                       Execution run, Sink& sink);

// Whole costs are added in narrower lanes where that is exact. Others are rounded if `single`.
void table_distances(Symbols xs, std::optional<Symbols> ys, Table table, Measure measure,
                     bool single, Execution run, Sink& sink);

// Paths, the time spent at each step, and the time at which each path starts.
struct Timelines {
  Symbols paths;
  std::vector<double> dwells, starts;

  ptrdiff_t size() const { return paths.size(); }
};

// The mean cost between the pages that are open at the same time; NaN if the times do not overlap.
void delta_distances(Timelines xs, std::optional<Timelines> ys, Table table, Execution run,
                     Sink& sink);

// A compiled function of two sequences: (x, its length, y, its length, dims, radius).
using PairFunction = double (*)(const double*, int64_t, const double*, int64_t, int64_t, int64_t);
void function_distances(const Sequences<double>& xs, const Sequences<double>* ys,
                        PairFunction function, ptrdiff_t radius, Execution run, Sink& sink);

struct Path {
  double distance;
  std::vector<std::array<int64_t, 2>> steps;
};

// The best alignment of the one sequence in `x` with the one in `y`.
Path numeric_path(const Sequences<double>& x, const Sequences<double>& y, Measure measure,
                  Execution run);
Path table_path(const Symbols& x, const Symbols& y, Table table, ptrdiff_t radius, Execution run);

}  // namespace salfast
