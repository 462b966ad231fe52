// Vector loops over rows of pixels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "math/pixels.hpp"
#include "runtime/isa.hpp"

namespace salfast {

// Rows whose pixels are adjacent in memory.
struct Rows {
  const uint8_t* first;
  ptrdiff_t stride;
};

struct Extent {
  ptrdiff_t height, width;
};

// How two pictures differ. The box is half-open, and means nothing while `changed` is zero.
struct Change {
  uint64_t sum, changed;
  ptrdiff_t top, left, bottom, right;
};

// Counts spread over kTallyWays tables, `stride` apart, so that equal neighbours do not wait for
// each other's stores. With a stride of zero there is one table.
constexpr int kTallyWays = 4;
struct Tally {
  uint64_t* counts;
  size_t stride;
};

struct PixelLoops {
  // The arrays are indexed by whether luma has limited range.
  uint64_t (*difference[2])(Rows a, Rows b, Extent size);
  Change (*change[2])(Rows a, Rows b, Extent size, uint8_t threshold);
  void (*cooccurrence[2])(Rows a, Rows b, Extent size, uint16_t levels, Tally tally);
  // Three bytes to a pixel: red first or, if `reversed`, blue first.
  void (*hsv)(Rows rgb, Extent size, bool reversed, Hsv<float> bins, Tally tally);
};

SALFAST_DISPATCH(PixelLoops, pixel_loops)

}  // namespace salfast
