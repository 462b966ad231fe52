// Loops that sum a picture down its columns, which the compiler vectorises.
#pragma once

#include "cpu/pixels.hpp"

namespace salfast {

// A column of this many differences of bytes cannot overflow 32 bits.
constexpr ptrdiff_t kTallestColumn = ptrdiff_t{1} << 24;

struct RegionLoops {
  // sums[x] is the sum over rows of |a - b|.
  void (*column_differences)(Rows a, Rows b, Extent size, uint32_t* sums);
  // sums[x] is the sum over rows of weights[y] * rows[y][x].
  void (*weighted_columns)(Rows rows, Extent size, const float* weights, float* sums);
};

SALFAST_DISPATCH(RegionLoops, region_loops)

}  // namespace salfast
