// Where the distance of one pair goes.
#pragma once

#include "cuda/simt.cuh"

namespace salfast::cuda {

// `row` counts from the output's first.
static SALFAST_DEVICE void put(const Output& out, int64_t row, int64_t column, double distance) {
  const auto store = [&](int64_t at) {
    if (out.single) {
      static_cast<float*>(out.data)[at] = float(distance);
    } else {
      static_cast<double*>(out.data)[at] = distance;
    }
  };
  if (!out.condensed) {
    store(row * out.columns + column);
    if (out.mirrored && row != column) store(column * out.columns + row);
    return;
  }
  const int64_t first = out.first_row;
  const int64_t i = out.mirrored ? lesser(row, column) : first + row;
  const int64_t j = out.mirrored ? greater(row, column) : column;
  if (j > i) store((i - first) * (2 * out.columns - first - i - 1) / 2 + j - i - 1);
}

}  // namespace salfast::cuda
