// All pairs by DTW, optimal matching or Hausdorff.
#include "cuda/output.cuh"
#include "cuda/sweep.cuh"

namespace salfast::cuda {
namespace {

template <class E>
SALFAST_KERNEL lay_out(const LayOut job) {
  const int64_t at = thread_index(), dims = job.y.dims;
  const int64_t panel = at / kWarp / dims, d = at / kWarp % dims, lane = at % kWarp;
  if (panel >= job.panels) return;
  const Lane own = job.lanes[panel * kWarp + lane];
  E* to = static_cast<E*>(job.values) + (panel * dims + d) * kPanel + lane;
  const int64_t first = own.length ? job.y.offsets[own.index] : 0;
  EACH_COLUMN(k) {
    const int64_t point = first + lesser(own.column + k, own.length - 1);
    to[k * kWarp] = own.length ? static_cast<const E*>(job.y.values)[point * dims + d] : 0;
  }
}

// Squares and roots keep the order of costs, so Hausdorff takes them of its result alone.
template <class T>
SALFAST_DEVICE double hausdorff_result(const Align& job, T most) {
  if (job.x.dims == 1) return job.cost == Cost::kSquared ? most * most : most;
  return job.cost == Cost::kEuclidean ? sqrt(double(most)) : most;
}

// A warp takes one x and one panel of whole ys. The warps of a block share the x.
template <class T, Rule R, class Costs, bool Masked>
SALFAST_KERNEL whole_pairs(const Align job) {
  const unsigned blocks = parts(job.ys.count, kWarps), lane = threadIdx.x % kWarp;
  const int64_t place = job.xs.begin + blockIdx.x / blocks;
  const int64_t panel = job.ys.begin + blockIdx.x % blocks * kWarps + threadIdx.x / kWarp;
  if (panel >= job.ys.begin + job.ys.count) return;
  const Lane* lanes = job.lanes + panel * kWarp;
  if (job.out.mirrored && lanes[kWarp - 1].place < place) return;

  const Lane own = lanes[lane];
  const int x = job.x.order[place];
  const int64_t first = job.x.offsets[x];
  const int rows = job.x.offsets[x + 1] - first;
  const int lag = own.column / kStrip, most_lag = greater(lanes[0].length - 1, 0) / kStrip;
  const Band allowed = band(rows, own.length, job.radius);
  Costs costs(job, first, panel, lane);
  Strip<T, R> strip(job.indel, own.column);
  strip.template sweep<Masked>(
      costs, rows, lag, most_lag, own.column - allowed.low, allowed.high - allowed.low,
      [&](int row) { return strip.side(row + 1); }, [](int, T) {});

  double distance;
  if constexpr (R == Rule::kHausdorff) {
    distance = hausdorff_result(job, greater(strip.greatest(lag, most_lag), strip.farthest));
  } else {
    distance = own.length ? strip.at(own.length - 1 - own.column) : strip.border(rows);
  }
  if (own.index >= 0 && lag == most_lag && (!job.out.mirrored || own.place >= place)) {
    put(job.out, x, own.index, distance);
  }
}

SALFAST_INLINE Span strips_on_diagonal(const Align& job) {
  const int64_t begin = greater<int64_t>(job.diagonal - job.tiles_down + 1, 0);
  return {begin, lesser(job.diagonal + 1, job.tiles_across) - begin};
}

// A warp takes one tile of one pair. The tiles above it and to its left ran in the launch before.
template <class T, Rule R, class Costs, bool Masked>
SALFAST_KERNEL tiles(const Align job) {
  const Span strips = strips_on_diagonal(job);
  const unsigned task = thread_index() / kWarp, pair = task / unsigned(strips.count);
  if (pair >= job.xs.count * job.ys.count) return;
  const int across = strips.begin + task % unsigned(strips.count), down = job.diagonal - across;
  const int64_t place = job.xs.begin + pair / unsigned(job.ys.count);
  const int64_t y_place = job.ys.begin + pair % unsigned(job.ys.count);
  if (job.out.mirrored && y_place < place) return;

  const int x = job.x.order[place], lane = threadIdx.x % kWarp;
  const int64_t first = job.x.offsets[x], panel = job.first_panels[y_place];
  const Lane y = job.lanes[panel * kWarp];
  const int height = job.x.offsets[x + 1] - first, top = down * kPanel, left = across * kPanel;
  if (left >= y.length || (down && top >= height)) return;

  // Tiles that miss the window never run. It counts as one wider here, so that a corner within it
  // is handed on by the tile above.
  const Band allowed = band(height, y.length, job.radius);
  const auto runs = [&](int middle) {  // the diagonal through a tile's corners
    return !Masked || (middle + kPanel >= allowed.low && middle - kPanel <= allowed.high);
  };
  if (!runs(left - top)) return;

  T* const edge = static_cast<T*>(job.state) + pair * state_size(job.tiles_down, job.tiles_across);
  T* const last_rows = edge + job.tiles_down * kPanel;
  T* const kept = last_rows + across * (kPanel + kWarp) + lane;
  const int column = left + lane * kStrip;
  Costs costs(job, first + top, panel + across, lane);
  Strip<T, R> strip(job.indel, column);
  if (down) {
    const bool ran = runs(left - top + kPanel);
    EACH_COLUMN(k) strip.up[k] = ran ? kept[k * kWarp] : strip.kFar;
    strip.corner = ran ? kept[kPanel] : strip.kFar;
  }
  const bool has_left = across && runs(left - top - kPanel);
  strip.template sweep<Masked>(
      costs, lesser(height - top, kPanel), lane, kWarp - 1, column - top - allowed.low,
      allowed.high - allowed.low,
      [&](int row) { return has_left ? edge[top + row] : strip.side(top + row + 1); },
      [&](int row, T value) {
        if (lane == kWarp - 1) edge[top + row] = value;
      });

  const bool lowest = top + kPanel >= height, rightmost = left + kPanel >= y.length;
  if (!lowest) {
    EACH_COLUMN(k) kept[k * kWarp] = strip.up[k];
    kept[kPanel] = strip.corner;
  }
  if constexpr (R == Rule::kHausdorff) {
    const T of_columns = strip.greatest(lane, kWarp - 1);
    if (lane != kWarp - 1) return;
    T* const most = last_rows + job.tiles_across * (kPanel + kWarp);
    if (lowest) most[0] = across ? greater(most[0], of_columns) : of_columns;
    if (rightmost) most[1] = down ? greater(most[1], strip.farthest) : strip.farthest;
    if (lowest && rightmost) {
      put(job.out, x, y.index, hausdorff_result(job, greater(most[0], most[1])));
    }
  } else if (lowest && column < y.length && y.length <= column + kStrip) {
    put(job.out, x, y.index, strip.at(y.length - 1 - column));
  }
}

template <class T, Rule R, class Costs, bool Masked = false>
void start(const Align& job, Queue queue) {
  if (job.state) {
    const int64_t warps = job.xs.count * job.ys.count * strips_on_diagonal(job).count;
    if (warps > INT32_MAX) throw std::length_error("too many tiles for one launch");
    launch(tiles<T, R, Costs, Masked>, parts(warps, kWarps), queue, job);
  } else {
    const int64_t blocks = job.xs.count * parts(job.ys.count, kWarps);
    launch(whole_pairs<T, R, Costs, Masked>, blocks, queue, job);
  }
}

template <class T, class Costs>
void start_warping(const Align& job, Queue queue) {
  (job.radius < 0 ? start<T, Rule::kWarp, Costs> : start<T, Rule::kWarp, Costs, true>)(job, queue);
}

template <class T>
auto choose(const Align& job) -> void (*)(const Align&, Queue) {
  const bool table = job.cost == Cost::kTable, line = job.x.dims == 1;
  if (job.rule == Rule::kEdit) return start<T, Rule::kEdit, TableCost<T>>;
  if (job.rule == Rule::kHausdorff) {
    return table  ? start<T, Rule::kHausdorff, TableCost<T>>
           : line ? start<T, Rule::kHausdorff, LineCost<T, false>>
                  : start<T, Rule::kHausdorff, SpaceCost<T>>;
  }
  return table                        ? start_warping<T, TableCost<T>>
         : !line                      ? start_warping<T, SpaceCost<T>>
         : job.cost == Cost::kSquared ? start_warping<T, LineCost<T, true>>
                                      : start_warping<T, LineCost<T, false>>;
}

}  // namespace

void run(const LayOut& job, Queue queue) {
  launch(job.bytes == 4 ? lay_out<uint32_t> : lay_out<uint64_t>,
         parts(job.panels * job.y.dims, kWarps), queue, job);
}

void run(const Align& job, Queue queue) {
  (job.single ? choose<float>(job) : choose<double>(job))(job, queue);
}

}  // namespace salfast::cuda
