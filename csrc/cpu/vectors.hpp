// Scores of many vectors, from their 8-bit codes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/isa.hpp"

namespace salfast {

// A group holds this many vectors. It has four dimensions of each of them, then the next four, so
// that every vector has a lane of its own and no sum runs across lanes.
constexpr ptrdiff_t kGroup = 32;

// The score of vector i is the sum over queries j of weights[j] * f(t), where
// t = scales[i] * query_scales[j] * (codes[i] . queries[j] - zeros[j]) + offsets[i] +
// query_offsets[j].
struct CodeScan {
  const uint8_t* codes;
  const float *scales, *offsets;
  // Each within +-63, so that two products with a code fit 16 bits at every level.
  const int8_t* queries;
  const int32_t* zeros;
  const float *query_scales, *query_offsets, *weights;
  ptrdiff_t quads, count;
  // f is 2 ** min(t, 0), or else t itself.
  bool exponential;
  float* scores;
};

struct VectorLoops {
  // Indexed by whether the processor has VNNI, which only the AVX-512 level uses.
  void (*scan[2])(const CodeScan& scan, ptrdiff_t first_group, ptrdiff_t end_group);
};

SALFAST_DISPATCH(VectorLoops, vector_loops)

}  // namespace salfast
