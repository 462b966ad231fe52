// One cell of each dynamic programme, and the warping window. V is a scalar or a vector of lanes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "math/inline.hpp"

namespace salfast {

// The cost of what cannot be reached. In 16-bit lanes, sums saturate at it.
template <class T>
constexpr T kUnreachable = T(__builtin_inf());
template <>
constexpr inline uint16_t kUnreachable<uint16_t> = UINT16_MAX;

// `left` comes last in both, since it is the value that the cell has to wait for.
template <class V, class Add>
SALFAST_INLINE V warp_cell(V cost, V diagonal, V up, V left, Add add) {
  return add(cost, lesser(lesser(diagonal, up), left));
}

template <class V, class Add>
SALFAST_INLINE V edit_cell(V cost, V indel, V diagonal, V up, V left, Add add) {
  return lesser(add(diagonal, cost), add(lesser(up, left), indel));
}

// The diagonals j - i that a Sakoe-Chiba radius allows, widened by the difference in lengths.
struct Band {
  ptrdiff_t low, high;
};

SALFAST_INLINE Band band(ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t radius) {
  return {lesser<ptrdiff_t>(columns - rows, 0) - radius,
          greater<ptrdiff_t>(columns - rows, 0) + radius};
}

}  // namespace salfast
