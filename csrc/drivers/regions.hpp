// Pictures cell by cell. Each call takes under a millisecond on a screen, and uses one thread.
#pragma once

#include "cpu/regions.hpp"

namespace salfast {

// The `cells + 1` rising bounds of cells along one axis.
struct Bounds {
  const int64_t* at;
  ptrdiff_t cells;
};

// Output i along one axis is the sum over k of weights[i * count + k] * input[first[i] + k].
struct Taps {
  const int64_t* first;
  const float* weights;
  ptrdiff_t outputs, count;
};

void cell_differences(Rows a, Rows b, ptrdiff_t width, Bounds rows, Bounds columns, int64_t* sums);

// Writes three planes, each value multiplied by its channel's gain and then offset.
void resample(Rows rgb, ptrdiff_t width, Taps down, Taps across, const float* gain,
              const float* offset, float* planes);

// For each whole block of `after`: how far right and down it has moved, and its mean difference
// from where it was. Blocks whose difference in place is at most `still` are not searched.
void block_motion(Rows before, Rows after, Extent size, int radius, float still, float* found);

}  // namespace salfast
