// DTW, edit and Hausdorff distances, with one pair in each vector lane.
#include <cstring>

#include "drivers/all_pairs.hpp"
#include "drivers/distances.hpp"

namespace salfast {
namespace {

template <class T>
const LaneLoops<T>& loops_for() {
  const DistanceLoops& all = distance_loops();
  if constexpr (std::is_same_v<T, uint16_t>) return all.u16;
  if constexpr (std::is_same_v<T, float>) return all.f32;
  if constexpr (std::is_same_v<T, double>) return all.f64;
}

template <class T>
struct Scratch {
  Buffer<T> y, edge, results;
};

template <class E, class T>
void copy_out(const Task<E, T>& task, const T* results, int lanes) {
  for (ptrdiff_t row = 0; row < task.rows.size(); ++row) {
    std::memcpy(task.out + row * task.stride, results + row * lanes, task.batch.size() * sizeof(T));
  }
}

// Runs a task strip by strip. lay_out(points, k, width, y) writes column k of the strip into y,
// from the point that each lane has there.
template <class E, class T, class LayOut>
void run_strips(const Task<E, T>& task, const Measure& measure, const LaneLoops<T>& loops,
                Scratch<T>& scratch, ptrdiff_t y_vectors, LayOut lay_out) {
  const int lanes = loops.lanes, dims = task.y.dims;
  const E nothing{};  // stands in for the points of an empty sequence
  const E* starts[kMostLanes];
  int32_t lengths[kMostLanes];
  for (int lane = 0; lane < lanes; ++lane) {
    const ptrdiff_t index = std::min(task.batch.begin + lane, task.batch.end - 1);
    lengths[lane] = task.y.length(index);
    starts[lane] = lengths[lane] ? task.y.begin(index) : &nothing;
  }
  const ptrdiff_t* offsets = task.x.offsets.data() + task.rows.begin;
  const ptrdiff_t points = offsets[task.rows.size()] - offsets[0];
  const ptrdiff_t longest = std::max<ptrdiff_t>(lengths[0], task.x.length(task.rows.begin));
  T* y = scratch.y.reserve(y_vectors * kWideStrip * lanes);
  Strip<T> strip{measure.rule,
                 measure.cost,
                 dims,
                 std::min(measure.radius, longest + kWideStrip),
                 T(measure.indel),
                 task.x.values.data(),
                 offsets,
                 task.rows.size(),
                 y,
                 lengths,
                 0,
                 0,
                 scratch.edge.reserve(points * lanes),
                 scratch.results.reserve(task.rows.size() * lanes)};
  do {
    strip.width = lengths[0] - strip.column > kNarrowStrip ? kWideStrip : kNarrowStrip;
    for (int k = 0; k < strip.width; ++k) {
      const E* at[kMostLanes];
      for (int lane = 0; lane < lanes; ++lane) {
        at[lane] = starts[lane] +
                   std::min<ptrdiff_t>(strip.column + k, std::max(lengths[lane] - 1, 0)) * dims;
      }
      lay_out(at, k, strip.width, y);
    }
    loops.strip(strip);
    strip.column += strip.width;
    if (strip.column % (8 * kWideStrip) == 0 || points * dims > 1 << 16) checkpoint();
  } while (strip.column < lengths[0]);
  copy_out(task, strip.results, lanes);
}

// Enough points of x that laying out a profile of this many symbols is a small part of a task.
ptrdiff_t chunk_for(ptrdiff_t symbols) { return std::max<ptrdiff_t>(2048, 32 * symbols); }

template <class T>
void align_symbols(const Symbols& xs, const Symbols* ys, const UsedTable& used, Measure measure,
                   Execution run, Sink& sink) {
  const LaneLoops<T>& loops = loops_for<T>();
  const UsedTable::Both<T> tables(used);
  std::vector<Scratch<T>> scratch(run.threads);
  const Plan plan{loops.lanes, chunk_for(tables[false].length), used.symmetric};
  all_pairs<T>(xs, ys, plan, run, sink, [&](const Task<int32_t, T>& task) {
    const auto& table = tables[task.reversed];
    run_strips(task, measure, loops, scratch[task.slot], table.length,
               [&](const int32_t* const* at, int k, int width, T* profile) {
                 const T* rows[kMostLanes];
                 for (int lane = 0; lane < loops.lanes; ++lane) {
                   rows[lane] = table.costs.data() + *at[lane] * table.length;
                 }
                 loops.to_lanes(rows, table.length, profile + k * loops.lanes, width * loops.lanes);
               });
  });
}

// With each symbol's cost to a whole set at hand, one direction takes one step for each symbol.
template <class T>
void hausdorff_of_sets(const Symbols& xs, const Symbols* ys, const UsedTable& used, Execution run,
                       Sink& sink) {
  const LaneLoops<T>& loops = loops_for<T>();
  const UsedTable::Both<T> tables(used);
  std::vector<Scratch<T>> scratch(run.threads);
  const Plan plan{loops.lanes, PTRDIFF_MAX / 2, used.symmetric, true};
  all_pairs<T>(xs, ys, plan, run, sink, [&](const Task<int32_t, T>& task) {
    const auto& table = tables[task.reversed];
    Scratch<T>& mine = scratch[task.slot];
    T* least = mine.edge.reserve(loops.lanes * table.length);
    const T* rows[kMostLanes];
    std::fill_n(rows, loops.lanes, least);
    for (ptrdiff_t lane = 0; lane < task.batch.size(); ++lane, least += table.length) {
      const ptrdiff_t index = task.batch.begin + lane;
      loops.least_rows(table.costs.data(), table.length, task.y.begin(index), task.y.length(index),
                       least);
      rows[lane] = least;
    }
    T* profile = mine.y.reserve(table.length * loops.lanes);
    T* results = mine.results.reserve(task.rows.size() * loops.lanes);
    loops.to_lanes(rows, table.length, profile, loops.lanes);
    loops.greatest_picked(profile, task.x.values.data(), task.x.offsets.data() + task.rows.begin,
                          task.rows.size(), results);
    copy_out(task, results, loops.lanes);
  });
}

void reduce_to_sets(Symbols& sequences) {
  Symbols sets;
  for (ptrdiff_t i = 0; i < sequences.size(); ++i) {
    const auto first = sequences.values.begin() + sequences.offsets[i];
    const auto last = first + sequences.length(i);
    std::sort(first, last);
    sets.add(first, std::unique(first, last));
  }
  sequences = std::move(sets);
}

}  // namespace

template <class T>
void numeric_distances(const Sequences<T>& xs, const Sequences<T>* ys, Measure measure,
                       Execution run, Sink& sink) {
  const LaneLoops<T>& loops = loops_for<T>();
  const int dims = xs.dims, lanes = loops.lanes;
  Plan plan{lanes, 2048, true};
  if (measure.rule == Rule::kHausdorff && measure.cost == Cost::kEuclidean && dims > 1) {
    measure.cost = Cost::kSquared;
    plan.root = true;
  }
  std::vector<Scratch<T>> scratch(run.threads);
  all_pairs<T>(xs, ys, plan, run, sink, [&](const Task<T, T>& task) {
    run_strips(task, measure, loops, scratch[task.slot], dims,
               [&](const T* const* at, int k, int width, T* y) {
                 for (ptrdiff_t d = 0; d < dims; ++d) {
                   for (int lane = 0; lane < lanes; ++lane)
                     y[(d * width + k) * lanes + lane] = at[lane][d];
                 }
               });
  });
}
template void numeric_distances(const Sequences<float>&, const Sequences<float>*, Measure,
                                Execution, Sink&);
template void numeric_distances(const Sequences<double>&, const Sequences<double>*, Measure,
                                Execution, Sink&);

void table_distances(Symbols xs, std::optional<Symbols> ys, Table table, Measure measure,
                     bool single, Execution run, Sink& sink) {
  Symbols* others = ys ? &*ys : nullptr;
  const bool sets = measure.rule == Rule::kHausdorff;
  if (sets) reduce_to_sets(xs);
  if (sets && ys) reduce_to_sets(*ys);
  const UsedTable used(table, xs, others, run);

  // A path has fewer steps than the two lengths together, so no finite cell exceeds the bound. The
  // floor of 3 leaves room for the window's arithmetic on lengths, and `padding` for whole strips.
  const double padding = 4 * kWideStrip, steps = xs.longest() + (ys ? *ys : xs).longest() + padding;
  const double bound = sets ? used.largest : steps * std::max({used.largest, measure.indel, 3.0});
  const bool whole = used.whole && measure.indel == std::floor(measure.indel);
  const auto in_lanes_of = [&](auto lane) {
    using T = decltype(lane);
    sets ? hausdorff_of_sets<T>(xs, others, used, run, sink)
         : align_symbols<T>(xs, others, used, measure, run, sink);
  };
  if (whole && bound < kUnreachable<uint16_t>) return in_lanes_of(uint16_t{});
  if (single || (whole && bound <= 1 << 24)) return in_lanes_of(float{});
  in_lanes_of(double{});
}

}  // namespace salfast
