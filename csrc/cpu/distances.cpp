#include "cpu/distances.hpp"

#include "cpu/simd.hpp"

#define EACH_COLUMN(k) _Pragma("GCC unroll 8") for (int k = 0; k < W; ++k)

namespace salfast::SALFAST_LEVEL {
namespace {

template <class T>
SALFAST_INLINE const Vector<T>* vectors(const T* at) {
  return reinterpret_cast<const Vector<T>*>(at);
}
template <class T>
SALFAST_INLINE Vector<T>* vectors(T* at) {
  return reinterpret_cast<Vector<T>*>(at);
}

// Each kind of cost is made for one point of x, and indexed by the strip's column.

template <class T, int W>
struct TableCost {
  const Vector<T>* costs;
  TableCost(const Strip<T>& s, ptrdiff_t point)
      : costs(vectors(s.y) + ptrdiff_t{static_cast<const int32_t*>(s.x)[point]} * W) {}
  Vector<T> operator[](int k) const { return costs[k]; }
};

template <class T, int W, bool Squared>
struct LineCost {
  Vector<T> x;
  const Vector<T>* y;
  LineCost(const Strip<T>& s, ptrdiff_t point)
      : x(splat<Vector<T>>(static_cast<const T*>(s.x)[point])), y(vectors(s.y)) {}
  Vector<T> operator[](int k) const {
    const Vector<T> gap = x - y[k];
    return Squared ? gap * gap : magnitude(gap);
  }
};

template <class T, int W, bool Squared>
struct SpaceCost {
  Vector<T> sums[W];
  __attribute__((always_inline)) SpaceCost(const Strip<T>& s, ptrdiff_t point) {
    const T* x = static_cast<const T*>(s.x) + point * s.dims;
    const auto square = [&](int d, int k) {
      const Vector<T> gap = x[d] - vectors(s.y)[d * W + k];
      return gap * gap;
    };
    EACH_COLUMN(k) sums[k] = square(0, k) + square(1, k);
    for (int d = 2; d < s.dims; ++d) EACH_COLUMN(k) sums[k] += square(d, k);
  }
  Vector<T> operator[](int k) const { return Squared ? sums[k] : root(sums[k]); }
};

// The rows of one pair overlap in the processor like a wavefront, which hides the latency of a
// cell.
template <class T, int W, Rule R, class Costs>
__attribute__((noinline)) void align(const Strip<T> s) {
  using V = Vector<T>;
  const auto plus = [](V a, V b) { return add(a, b); };
  const V far = splat<V>(kUnreachable<T>), indel = splat<V>(s.indel);
  // The programme's border after `steps` points of one sequence and none of the other.
  const auto border = [&](ptrdiff_t steps) {
    return R == Rule::kEdit ? splat<V>(T(steps * s.indel)) : steps ? far : V{};
  };
  V lengths;
  for (int lane = 0; lane < kLanes<T>; ++lane) lengths[lane] = s.lengths[lane];
  const ptrdiff_t longest = s.lengths[0], shortest = s.lengths[kLanes<T> - 1];

  for (ptrdiff_t sequence = 0; sequence < s.sequences; ++sequence) {
    const ptrdiff_t first = s.offsets[sequence], n = s.offsets[sequence + 1] - first;
    V* edge = vectors(s.edge) + (first - s.offsets[0]);
    V& result = vectors(s.results)[sequence];
    if (s.column == 0) {
      for (ptrdiff_t i = 0; i < n; ++i) edge[i] = border(i + 1);
      result = border(n);
    }

    // Some lane's window holds rows [begin, end), and every lane's holds all of [clear, hazy).
    const Band low = band(n, shortest, s.radius), high = band(n, longest, s.radius);
    const auto row = [&](ptrdiff_t i) { return lesser(greater<ptrdiff_t>(i, 0), n); };
    const ptrdiff_t begin = row(s.column - high.high), end = row(s.column + W - low.low);
    const ptrdiff_t clear = row(s.column + W - 1 - low.high), hazy = row(s.column + 1 - high.low);

    V up[W], corner = begin ? edge[begin - 1] : border(s.column);
    EACH_COLUMN(k) up[k] = border(s.column + k + 1);
    const auto step = [&](ptrdiff_t i, auto limit) __attribute__((always_inline)) {
      const Costs costs(s, first + i);
      V left = edge[i], diagonal = corner;
      corner = left;
      EACH_COLUMN(k) {
        left = R == Rule::kEdit ? edit_cell(costs[k], indel, diagonal, up[k], left, plus)
                                : warp_cell(limit(costs[k], k), diagonal, up[k], left, plus);
        diagonal = up[k];
        up[k] = left;
      }
      edge[i] = left;
    };
    const auto masked_rows = [&](ptrdiff_t from, ptrdiff_t to) __attribute__((always_inline)) {
      // This is band() with n + radius added throughout, so that unsigned lanes can hold it.
      const V rows = splat<V>(T(n));
      const V least = lesser(rows, lengths), most = greater(rows, lengths) + T(2 * s.radius);
      for (ptrdiff_t i = from; i < to; ++i) {
        const V shifted = splat<V>(T(s.column - i + n + s.radius));
        step(i, [&](V cost, int k) {
          return ((shifted + T(k) >= least) & (shifted + T(k) <= most)) ? cost : far;
        });
      }
    };
    if (R == Rule::kWarp && clear > begin) masked_rows(begin, clear);
    for (ptrdiff_t i = R == Rule::kWarp ? clear : 0, stop = R == Rule::kWarp ? hazy : n; i < stop;
         ++i) {
      step(i, [](V cost, int) { return cost; });
    }
    if (R == Rule::kWarp && end > hazy) masked_rows(greater(clear, hazy), end);

    if (s.column + W >= shortest) {
      EACH_COLUMN(k) result = lengths == T(s.column + k + 1) ? up[k] : result;
    }
  }
}

template <class T, int W, class Costs>
__attribute__((noinline)) void hausdorff(const Strip<T> s) {
  using V = Vector<T>;
  const V far = splat<V>(kUnreachable<T>);
  for (ptrdiff_t sequence = 0; sequence < s.sequences; ++sequence) {
    V to_x[W], farthest{};
    EACH_COLUMN(k) to_x[k] = far;
    for (ptrdiff_t point = s.offsets[sequence]; point < s.offsets[sequence + 1]; ++point) {
      const Costs costs(s, point);
      V& edge = vectors(s.edge)[point - s.offsets[0]];
      V to_y = s.column ? edge : far;
      EACH_COLUMN(k) {
        to_x[k] = lesser(to_x[k], costs[k]);
        to_y = lesser(to_y, costs[k]);
      }
      edge = to_y;
      farthest = greater(farthest, to_y);
    }
    V& result = vectors(s.results)[sequence];
    if (s.column + W < s.lengths[0]) farthest = V{};  // later columns may be nearer
    EACH_COLUMN(k) farthest = greater(farthest, to_x[k]);
    result = s.column ? greater(result, farthest) : farthest;
  }
}

template <class T, int W, class Costs>
SALFAST_INLINE void numeric_strip(const Strip<T>& s) {
  s.rule == Rule::kWarp ? align<T, W, Rule::kWarp, Costs>(s) : hausdorff<T, W, Costs>(s);
}

template <class T, int W>
SALFAST_INLINE void strip_of_width(const Strip<T>& s) {
  if (s.cost == Cost::kTable) {
    s.rule == Rule::kWarp ? align<T, W, Rule::kWarp, TableCost<T, W>>(s)
                          : align<T, W, Rule::kEdit, TableCost<T, W>>(s);
  } else if constexpr (sizeof(T) > 2) {
    const bool squared = s.cost == Cost::kSquared;
    if (s.dims == 1) {
      squared ? numeric_strip<T, W, LineCost<T, W, true>>(s)
              : numeric_strip<T, W, LineCost<T, W, false>>(s);
    } else {
      squared ? numeric_strip<T, W, SpaceCost<T, W, true>>(s)
              : align<T, W, Rule::kWarp, SpaceCost<T, W, false>>(s);  // Hausdorff roots last
    }
  }
}

template <class T>
void strip(const Strip<T>& s) {
  s.width == kWideStrip ? strip_of_width<T, kWideStrip>(s) : strip_of_width<T, kNarrowStrip>(s);
}

template <class T>
void to_lanes(const T* const* rows, ptrdiff_t length, T* to, ptrdiff_t stride) {
  for (ptrdiff_t s = 0; s < length; s += kLanes<T>) {
    Vector<T> square[kLanes<T>];
    for (int i = 0; i < kLanes<T>; ++i) square[i] = load<Vector<T>>(rows[i] + s);
    transpose(square);
    for (int i = 0; i < kLanes<T>; ++i) store(to + (s + i) * stride, square[i]);
  }
}

template <class T>
void least_rows(const T* table, ptrdiff_t length, const int32_t* symbols, ptrdiff_t count,
                T* least) {
  for (ptrdiff_t s = 0; s < length; s += kLanes<T>) {
    auto found = splat<Vector<T>>(kUnreachable<T>);
    for (ptrdiff_t k = 0; k < count; ++k) {
      found = lesser(found, load<Vector<T>>(table + symbols[k] * length + s));
    }
    store(least + s, found);
  }
}

template <class T>
void greatest_picked(const T* profile, const int32_t* x, const ptrdiff_t* offsets,
                     ptrdiff_t sequences, T* results) {
  for (ptrdiff_t sequence = 0; sequence < sequences; ++sequence) {
    Vector<T> found{};
    for (ptrdiff_t point = offsets[sequence]; point < offsets[sequence + 1]; ++point) {
      found = greater(found, vectors(profile)[x[point]]);
    }
    vectors(results)[sequence] = found;
  }
}

template <class T>
constexpr LaneLoops<T> kLoops = {kLanes<T>, strip<T>, to_lanes<T>, least_rows<T>,
                                 greatest_picked<T>};

}  // namespace

const DistanceLoops distance_loops = {kLoops<uint16_t>, kLoops<float>, kLoops<double>};

}  // namespace salfast::SALFAST_LEVEL
