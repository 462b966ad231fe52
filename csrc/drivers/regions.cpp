#include "drivers/regions.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#include "runtime/pool.hpp"

namespace salfast {
namespace {

void pack(Rows from, ptrdiff_t top, ptrdiff_t left, ptrdiff_t height, uint8_t* to) {
  for (ptrdiff_t y = 0; y < height; ++y) {
    std::memcpy(to + y * kBlock, from.first + (top + y) * from.stride + left, kBlock);
  }
}

// Where between its neighbours a V-shaped minimum lies.
float between(const int32_t* cost, ptrdiff_t step) {
  const int32_t rise = std::max(cost[-step], cost[step]) - *cost;
  return rise > 0 && *cost ? std::clamp(0.5f * (cost[-step] - cost[step]) / rise, -0.5f, 0.5f) : 0;
}

}  // namespace

void cell_differences(Rows a, Rows b, ptrdiff_t width, Bounds rows, Bounds columns, int64_t* sums) {
  std::vector<uint32_t> line(width);
  for (ptrdiff_t i = 0; i < rows.cells; ++i) {
    const ptrdiff_t top = rows.at[i], height = rows.at[i + 1] - top;
    const auto from = [&](Rows all) {
      return Rows{all.first + (height ? top : 0) * all.stride, all.stride};
    };
    region_loops().column_differences(from(a), from(b), {height, width}, line.data());
    for (ptrdiff_t j = 0; j < columns.cells; ++j) {
      *sums++ =
          std::accumulate(line.data() + columns.at[j], line.data() + columns.at[j + 1], int64_t{0});
    }
  }
}

void resample(Rows rgb, ptrdiff_t width, Taps down, Taps across, const float* gain,
              const float* offset, float* planes) {
  using Pixel = float __attribute__((vector_size(16)));  // the fourth lane is never used
  const Pixel scale{gain[0], gain[1], gain[2], 0}, shift{offset[0], offset[1], offset[2], 0};
  const ptrdiff_t plane = down.outputs * across.outputs;
  std::vector<float> line(3 * width + 1);
  for (ptrdiff_t y = 0; y < down.outputs; ++y) {
    region_loops().weighted_columns({rgb.first + down.first[y] * rgb.stride, rgb.stride},
                                    {down.count, 3 * width}, down.weights + y * down.count,
                                    line.data());
    for (ptrdiff_t x = 0; x < across.outputs; ++x, ++planes) {
      const float *source = line.data() + 3 * across.first[x],
                  *weights = across.weights + x * across.count;
      Pixel sum{}, pixel;
      for (ptrdiff_t k = 0; k < across.count; ++k) {
        std::memcpy(&pixel, source + 3 * k, sizeof pixel);
        sum += weights[k] * pixel;
      }
      sum = sum * scale + shift;
      for (int c = 0; c < 3; ++c) planes[c * plane] = sum[c];
    }
  }
}

void block_motion(Rows before, Rows after, Extent size, int radius, float still, float* found) {
  constexpr float kArea = kBlock * kBlock;
  constexpr int kCostOfAPixel = 8;  // along an edge all places match, and the nearest should win
  const ptrdiff_t span = 2 * radius + 1;
  std::vector<uint8_t> strip((span + kBlock) * kBlock);
  std::vector<int32_t> costs(span * span);
  uint8_t block[kBlock * kBlock];
  for (ptrdiff_t top = 0; top + kBlock <= size.height; top += kBlock) {
    for (ptrdiff_t left = 0; left + kBlock <= size.width; left += kBlock, found += 4) {
      pack(after, top, left, kBlock, block);
      pack(before, top, left, kBlock, strip.data());
      region_loops().block_costs(block, strip.data(), 1, costs.data());
      found[0] = found[1] = 0;
      found[2] = found[3] = costs[0] / kArea;
      if (found[2] <= still) continue;

      const ptrdiff_t y0 = std::max<ptrdiff_t>(top - radius, 0),
                      x0 = std::max<ptrdiff_t>(left - radius, 0);
      const ptrdiff_t rows = std::min(top + radius, size.height - kBlock) - y0 + 1;
      const ptrdiff_t columns = std::min(left + radius, size.width - kBlock) - x0 + 1;
      ptrdiff_t best = INT32_MAX, best_x = 0, best_y = 0;
      for (ptrdiff_t x = 0; x < columns; ++x) {
        pack(before, y0, x0 + x, rows + kBlock - 1, strip.data());
        region_loops().block_costs(block, strip.data(), rows, costs.data() + x * rows);
        for (ptrdiff_t y = 0; y < rows; ++y) {
          const ptrdiff_t way = std::abs(x0 + x - left) + std::abs(y0 + y - top);
          if (const ptrdiff_t cost = costs[x * rows + y] + kCostOfAPixel * way; cost < best) {
            best = cost, best_x = x, best_y = y;
          }
        }
      }
      const int32_t* cost = costs.data() + best_x * rows + best_y;
      found[0] = left - x0 - best_x - (best_x && best_x + 1 < columns ? between(cost, rows) : 0);
      found[1] = top - y0 - best_y - (best_y && best_y + 1 < rows ? between(cost, 1) : 0);
      found[3] = *cost / kArea;
    }
    checkpoint();
  }
}

}  // namespace salfast
