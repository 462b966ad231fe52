#include "cpu/regions.hpp"

namespace salfast::SALFAST_LEVEL {
namespace {

void column_differences(Rows a, Rows b, Extent size, uint32_t* __restrict sums) {
  for (ptrdiff_t x = 0; x < size.width; ++x) sums[x] = 0;
  for (ptrdiff_t y = 0; y < size.height; ++y) {
    const uint8_t *p = a.first + y * a.stride, *q = b.first + y * b.stride;
    for (ptrdiff_t x = 0; x < size.width; ++x) {
      sums[x] += uint8_t(greater(p[x], q[x]) - lesser(p[x], q[x]));
    }
  }
}

void weighted_columns(Rows rows, Extent size, const float* weights, float* __restrict sums) {
  for (ptrdiff_t x = 0; x < size.width; ++x) sums[x] = 0;
  for (ptrdiff_t y = 0; y < size.height; ++y) {
    const uint8_t* row = rows.first + y * rows.stride;
    const float weight = weights[y];
    if (weight == 0) continue;
    for (ptrdiff_t x = 0; x < size.width; ++x) sums[x] += weight * float(int32_t(row[x]));
  }
}

void block_costs(const uint8_t* block, const uint8_t* strip, ptrdiff_t count, int32_t* costs) {
  for (ptrdiff_t y = 0; y < count; ++y, strip += kBlock) {
    int32_t sum = 0;
    for (ptrdiff_t i = 0; i < kBlock * kBlock; ++i) sum += __builtin_abs(block[i] - strip[i]);
    costs[y] = sum;
  }
}

}  // namespace

const RegionLoops region_loops = {column_differences, weighted_columns, block_costs};

}  // namespace salfast::SALFAST_LEVEL
