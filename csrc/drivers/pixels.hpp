// Pixel features of whole pictures: tiles, threads and scratch space around the vector loops.
//
// Pictures have at least one pixel and fewer than 2^48, so no sum of bytes overflows 64 bits. All
// partial results are integers, which is why neither tiling nor threads can change an answer.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "drivers/pictures.hpp"
#include "runtime/pool.hpp"

namespace salfast {

struct Comparison {
  double difference, share;    // mean absolute difference, 0..255; changed pixels, 0..1
  std::array<int64_t, 4> box;  // top, left, bottom, right; zeros if nothing changed
};

// Compares before[i] with after[i]. A pixel has changed if it moved by more than `threshold` on
// the full-range scale. Without a threshold only the difference is measured.
std::vector<Comparison> compare(Pictures before, Pictures after, std::optional<int> threshold,
                                bool limited, Execution run);

// Both add to `counts`, which holds one table for each picture.
void hsv_histogram(Pictures rgb, std::array<int, 3> bins, Execution run, int64_t* counts);
void cooccurrence(Pictures gray, int levels, std::array<ptrdiff_t, 2> offset, bool limited,
                  Execution run, int64_t* counts);

// Entropy in bits, energy and contrast of a square table of counts; NaN if it is all zeros.
std::array<double, 3> texture(const double* counts, ptrdiff_t levels);

}  // namespace salfast
