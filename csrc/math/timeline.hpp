// A path with its dwells, as the Δ distance reads it.
#pragma once

#include "math/distances.hpp"

namespace salfast {

// A page, and the time at which it is left. A timeline's first step holds only its start, and its
// last is never left.
struct alignas(16) Step {
  double end;
  int64_t page;
};

// Writes at most length + 2 steps, and returns how many.
SALFAST_INLINE ptrdiff_t write_steps(double time, const int32_t* pages, const double* dwells,
                                     ptrdiff_t length, Step* steps) {
  ptrdiff_t count = 0;
  steps[count++] = {time, -1};
  for (ptrdiff_t k = 0; k < length; ++k) {
    if (dwells[k] == 0) continue;
    count -= steps[count - 1].page == pages[k];
    steps[count++] = {time += dwells[k], pages[k]};
  }
  steps[count++] = {kUnreachable<double>, 0};
  return count;
}

// The first step of [first, last] that lasts beyond `time`.
SALFAST_INLINE const Step* step_at(const Step* first, const Step* last, double time) {
  if (first++->end == time) return first;
  while (first < last) {
    const Step* middle = first + (last - first) / 2;
    if (middle->end <= time) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

}  // namespace salfast
