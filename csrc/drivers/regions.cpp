#include "drivers/regions.hpp"

#include <cstring>
#include <numeric>
#include <vector>

namespace salfast {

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

}  // namespace salfast
