// A vector's score from its 8-bit code. F is float or a vector of lanes, and U its unsigned bits.
#pragma once

#include <cstddef>

#include "math/inline.hpp"

namespace salfast {

// A group holds this many vectors. It has four dimensions of each of them, then the next four, so
// that every vector has a lane of its own and no sum runs across lanes.
constexpr ptrdiff_t kGroup = 32;

template <class To, class From>
SALFAST_INLINE To same_bits(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// 2 ** min(t, 0), to about five digits.
template <class U, class F>
SALFAST_INLINE F power_of_two(F t) {
  // Adding 1.5 * 2 ** 23 leaves the nearest integer in the low bits.
  constexpr float kRound = 12582912;
  t = greater(lesser(t, F{}), F{} - 100.f);
  const F shifted = t + kRound, rest = t - (shifted - kRound);
  const F power =
      1 + rest * (0.69312421f + rest * (0.24022649f + rest * (0.05590643f + rest * 0.00966637f)));
  return same_bits<F>(same_bits<U>(power) + (same_bits<U>(shifted) << 23));
}

struct QueryTerms {
  const float *scales, *offsets, *weights;
  bool exponential;  // whether a term goes through power_of_two
};

// What query j adds to a score, given the product of its integers and the code's.
template <class U, class F>
SALFAST_INLINE F score_term(F dot, F scale, F offset, const QueryTerms& queries, ptrdiff_t j) {
  const F t = dot * (scale * queries.scales[j]) + offset + queries.offsets[j];
  return queries.weights[j] * (queries.exponential ? power_of_two<U>(t) : t);
}

}  // namespace salfast
