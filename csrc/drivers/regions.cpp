#include "drivers/regions.hpp"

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
      found[2] = found[3] = block_mean(costs[0]);
      if (found[2] <= still) continue;

      const Reach down = reach_of(top, size.height, radius),
                  across = reach_of(left, size.width, radius);
      const auto sum_at = [&](int x, int y) { return costs[x * down.count + y]; };
      int best = INT32_MAX, best_x = 0, best_y = 0;
      for (int x = 0; x < across.count; ++x) {
        pack(before, down.first, across.first + x, down.count + kBlock - 1, strip.data());
        int32_t* sums = costs.data() + x * down.count;
        region_loops().block_costs(block, strip.data(), down.count, sums);
        for (int y = 0; y < down.count; ++y) {
          if (const int cost = search_cost(sums[y], x - across.own, y - down.own); cost < best) {
            best = cost, best_x = x, best_y = y;
          }
        }
      }
      found[0] = movement(across, best_x, [&](int x) { return sum_at(x, best_y); });
      found[1] = movement(down, best_y, [&](int y) { return sum_at(best_x, y); });
      found[3] = block_mean(sum_at(best_x, best_y));
    }
    checkpoint();
  }
}

}  // namespace salfast
