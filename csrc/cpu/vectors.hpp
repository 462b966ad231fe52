// Scores of many vectors, from their 8-bit codes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "math/vectors.hpp"
#include "runtime/isa.hpp"

namespace salfast {

// The score of vector i is the sum of score_term over queries j, from codes[i] . queries[j] -
// zeros[j].
struct CodeScan {
  const uint8_t* codes;
  const float *scales, *offsets;
  // Each within +-63, so that two products with a code fit 16 bits at every level.
  const int8_t* queries;
  const int32_t* zeros;
  QueryTerms terms;
  ptrdiff_t quads, count;
  float* scores;
};

struct VectorLoops {
  // Indexed by whether the processor has VNNI, which only the AVX-512 level uses.
  void (*scan[2])(const CodeScan& scan, ptrdiff_t first_group, ptrdiff_t end_group);
};

SALFAST_DISPATCH(VectorLoops, vector_loops)

}  // namespace salfast
