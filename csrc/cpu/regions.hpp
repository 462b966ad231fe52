// Loops over parts of pictures, which the compiler vectorises.
#pragma once

#include "cpu/pixels.hpp"
#include "math/regions.hpp"

namespace salfast {

// A column of this many differences of bytes cannot overflow 32 bits.
constexpr ptrdiff_t kTallestColumn = ptrdiff_t{1} << 24;

struct RegionLoops {
  // sums[x] is the sum over rows of |a - b|.
  void (*column_differences)(Rows a, Rows b, Extent size, uint32_t* sums);
  // sums[x] is the sum over rows of weights[y] * rows[y][x].
  void (*weighted_columns)(Rows rows, Extent size, const float* weights, float* sums);
  // costs[y] is the sum of |block - strip| for the square that starts at row y. Both are
  // kBlock wide and packed, so that a square is one run of bytes.
  void (*block_costs)(const uint8_t* block, const uint8_t* strip, ptrdiff_t count, int32_t* costs);
};

SALFAST_DISPATCH(RegionLoops, region_loops)

}  // namespace salfast
