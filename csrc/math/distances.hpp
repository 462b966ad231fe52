// One cell of each dynamic programme, and the warping window. V is a scalar or a vector of lanes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "math/inline.hpp"

namespace salfast {

enum class Rule { kWarp, kEdit, kHausdorff };
enum class Cost { kEuclidean, kSquared, kTable };

// The cost of what cannot be reached. In 16-bit lanes, sums saturate at it.
template <class T>
constexpr T kUnreachable = T(__builtin_inf());
template <>
constexpr inline uint16_t kUnreachable<uint16_t> = UINT16_MAX;

// Totals are never negative or NaN, and such floats order as their bits do. An integer minimum,
// where the level has one, leaves the floating-point units free for the sums.
template <class V>
SALFAST_INLINE V lesser_total(V a, V b) {
  if constexpr (sizeof(V) >= 32) {
    using Bits = decltype(a < b);
    if constexpr (sizeof(a[0]) == 4 || (sizeof(a[0]) == 8 && sizeof(V) == 64)) {
      return V(lesser(Bits(a), Bits(b)));
    }
  }
  return lesser(a, b);
}

template <class V>
SALFAST_INLINE V least(V a, V b, V c) {
  return lesser_total(lesser_total(a, b), c);
}
#if __CUDA_ARCH__ == 900
// Hopper compares three integers in one instruction.
SALFAST_INLINE float least(float a, float b, float c) {
  return __int_as_float(__vimin3_s32(__float_as_int(a), __float_as_int(b), __float_as_int(c)));
}
#endif

// `left` comes last in both, since it is the value that the cell has to wait for.
template <class V, class Add>
SALFAST_INLINE V warp_cell(V cost, V diagonal, V up, V left, Add add) {
  return add(cost, least(diagonal, up, left));
}

template <class V, class Add>
SALFAST_INLINE V edit_cell(V cost, V indel, V diagonal, V up, V left, Add add) {
  return lesser_total(add(diagonal, cost), add(lesser_total(up, left), indel));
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
