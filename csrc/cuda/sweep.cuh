// The dynamic programme of DTW, optimal matching and Hausdorff, as one warp runs it.
//
// Each lane has kStrip columns in registers and walks down the rows, one row behind the lane to its
// left, which hands over its last column by a shuffle. The programme itself never touches memory.
// All pairs in a warp have the same x, so that lanes do not diverge, and read one row of a table.
#pragma once

#include <math.h>

#include "cuda/simt.cuh"

#define EACH_COLUMN(k) UNROLLED for (int k = 0; k < kStrip; ++k)

namespace salfast::cuda {

// Each kind of cost is made for the first row and a lane of a panel, and then moved to each row.

template <class T, bool Squared>
struct LineCost {
  static constexpr int kBurst = 4;
  const T* x;
  T point, y[kStrip];
  SALFAST_DEVICE LineCost(const Align& job, int64_t first, int64_t panel, int lane)
      : x(static_cast<const T*>(job.x.values) + first) {
    EACH_COLUMN(k) y[k] = static_cast<const T*>(job.values)[panel * kPanel + k * kWarp + lane];
  }
  SALFAST_DEVICE void move_to(int row) { point = __ldg(x + row); }
  SALFAST_DEVICE T operator[](int k) const {
    const T gap = point - y[k];
    return Squared ? gap * gap : fabs(gap);
  }
};

template <class T>
struct SpaceCost {
  static constexpr int kBurst = 1;
  const T *x, *y;
  int dims;
  bool root;  // Hausdorff takes it last
  T sums[kStrip];
  SALFAST_DEVICE SpaceCost(const Align& job, int64_t first, int64_t panel, int lane)
      : x(static_cast<const T*>(job.x.values) + first * job.x.dims),
        y(static_cast<const T*>(job.values) + panel * job.x.dims * kPanel + lane),
        dims(job.x.dims),
        root(job.cost == Cost::kEuclidean && job.rule == Rule::kWarp) {}
  SALFAST_DEVICE void move_to(int row) {
    EACH_COLUMN(k) sums[k] = 0;
#pragma unroll 1
    for (int d = 0; d < dims; ++d) {
      const T point = __ldg(x + int64_t{row} * dims + d);
      EACH_COLUMN(k) {
        const T gap = point - __ldg(y + d * kPanel + k * kWarp);
        sums[k] += gap * gap;
      }
    }
    if (root) EACH_COLUMN(k) sums[k] = sqrt(sums[k]);
  }
  SALFAST_DEVICE T operator[](int k) const { return sums[k]; }
};

template <class T>
struct TableCost {
  static constexpr int kBurst = 1;
  const int32_t* x;
  const T *table, *costs;
  int64_t width;
  uint32_t y[kStrip];
  SALFAST_DEVICE TableCost(const Align& job, int64_t first, int64_t panel, int lane)
      : x(static_cast<const int32_t*>(job.x.values) + first),
        table(static_cast<const T*>(job.table)),
        width(job.table_width) {
    EACH_COLUMN(k) {
      y[k] = static_cast<const int32_t*>(job.values)[panel * kPanel + k * kWarp + lane];
    }
  }
  SALFAST_DEVICE void move_to(int row) {
    costs = table + __ldg(x + row) * width;
#ifdef __CUDA_ARCH__
    asm("" : "+l"(costs));  // or the compiler works out each cell's address from the table's start
#endif
  }
  SALFAST_DEVICE T operator[](int k) const { return __ldg(costs + y[k]); }
};

// One lane's part of a programme. For Hausdorff, `up` and `left` are the least costs so far of each
// column and of the row.
template <class T, Rule R>
struct Strip {
  static constexpr T kFar = kUnreachable<T>;
  T indel, corner, up[kStrip];
  T farthest = 0;  // the greatest `left` that this lane has ended a row with

  // The programme's border after `steps` points of one sequence and none of the other.
  SALFAST_DEVICE T border(int steps) const {
    return R == Rule::kEdit ? T(steps) * indel : steps ? kFar : 0;
  }
  // The same, where steps is not zero.
  SALFAST_DEVICE T side(int steps) const { return R == Rule::kEdit ? border(steps) : kFar; }

  // Starts above the first row.
  SALFAST_DEVICE Strip(T indel, int column) : indel(indel) {
    corner = border(column);
    EACH_COLUMN(k) up[k] = side(column + k + 1);
  }

  // Goes down `rows`, `lag` rows behind the pair's first lane, which gets before(row) on its left.
  // The whole warp calls this, with the same `rows` and `most_lag`. If Masked, column k of a row is
  // in the window if 0 <= shift + k - row <= span.
  template <bool Masked, class Costs, class Before, class After>
  SALFAST_DEVICE void sweep(Costs& costs, int rows, int lag, int most_lag, int shift, unsigned span,
                            Before before, After after) {
    constexpr int kBurst = Masked || sizeof(T) > 4 ? 1 : Costs::kBurst;
    const auto plus = [](T a, T b) { return a + b; };
    T left = kFar;
    const auto step = [&](int row) {
      if (!lag) left = before(row);
      costs.move_to(row);
      T diagonal = corner;
      corner = left;
      EACH_COLUMN(k) {
        const T cost = Masked && unsigned(shift + k - row) > span ? kFar : costs[k];
        if constexpr (R == Rule::kHausdorff) {
          left = lesser(left, cost), up[k] = lesser(up[k], cost);
        } else {
          left = R == Rule::kEdit ? edit_cell(cost, indel, diagonal, up[k], left, plus)
                                  : warp_cell(cost, diagonal, up[k], left, plus);
          diagonal = up[k], up[k] = left;
        }
      }
      if constexpr (R == Rule::kHausdorff) farthest = greater(farthest, left);
      after(row, left);
    };
#pragma unroll 1
    for (int turn = 0; turn < rows + most_lag;) {
      // While every lane has a row, steps without a branch between them need no register moves.
      if (kBurst > 1 && turn >= most_lag && turn + kBurst <= rows) {
        UNROLLED for (int i = 0; i < kBurst; ++i) {
          left = __shfl_up_sync(kAllLanes, left, 1);
          step(turn - lag + i);
        }
        turn += kBurst;
      } else {
        left = __shfl_up_sync(kAllLanes, left, 1);
        if (unsigned(turn - lag) < unsigned(rows)) step(turn - lag);
        ++turn;
      }
    }
  }

  // up[column], without an index that would move the array out of the registers.
  SALFAST_DEVICE T at(int column) const {
    T found = up[0];
    EACH_COLUMN(k) found = k == column ? up[k] : found;
    return found;
  }

  // The greatest `up` in this lane and the pair's earlier ones. The whole warp calls this.
  SALFAST_DEVICE T greatest(int lag, int most_lag) const {
    T most = 0;
    EACH_COLUMN(k) most = greater(most, up[k]);
    for (int reach = 1; reach <= most_lag; reach *= 2) {
      const T other = __shfl_up_sync(kAllLanes, most, reach);
      if (lag >= reach) most = greater(most, other);
    }
    return most;
  }
};

}  // namespace salfast::cuda
