// What each pixel feature means for one pixel. Templates take a scalar or a vector of lanes.
#pragma once

#include <cstdint>

#include "math/inline.hpp"

namespace salfast {

// Limited-range ("TV") luma runs from black at 16 to white at 235.
constexpr uint8_t kBlack = 16, kWhite = 235, kLimitedSpan = kWhite - kBlack;

template <class T>
SALFAST_INLINE T clip_limited(T luma) {
  return lesser<T>(greater<T>(luma, T{} + kBlack), T{} + kWhite);
}

template <class T>
SALFAST_INLINE T absolute_difference(T a, T b) {
  return greater(a, b) - lesser(a, b);
}

// The grey level, 0..levels-1, of a luma value. It takes 16-bit lanes, since levels <= 256.
template <bool Limited>
SALFAST_INLINE uint16_t grey_level(uint8_t luma, uint16_t levels) {
  uint16_t full = luma;
  if (Limited) {
    const uint8_t above_black = clip_limited(luma) - kBlack;
    // For each of the 220 values this is round(above_black * 255 / 219), without the division.
    full = uint32_t(uint16_t(above_black * 26 + 11)) * 2935 >> 16;
  }
  return uint16_t(full * levels) >> 8;
}

// A sum of absolute differences as their mean, on the scale of 0 to 255.
SALFAST_INLINE double mean_difference(uint64_t sum, double pixels, bool limited) {
  return sum * 255.0 / ((limited ? kLimitedSpan : 255) * pixels);
}

// A threshold on the scale of 0 to 255, in the pixels' own steps.
SALFAST_INLINE int own_threshold(int threshold, bool limited) {
  return limited ? threshold * kLimitedSpan / 255 : threshold;
}

// Factors in units of 2^-13.
struct YuvMatrix {
  int black, luma, red_v, green_u, green_v, blue_u;
};

// Each term is rounded down by itself, as FFmpeg's x86 converter does, so that both agree.
SALFAST_INLINE void yuv_to_rgb(int y, int u, int v, const YuvMatrix& m, uint8_t* rgb) {
  const int grey = (y - m.black) * m.luma >> 13;
  u -= 128, v -= 128;
  const int terms[] = {v * m.red_v >> 13, (u * m.green_u >> 13) + (v * m.green_v >> 13),
                       u * m.blue_u >> 13};
  for (int k = 0; k < 3; ++k) rgb[k] = lesser(greater(grey + terms[k], 0), 255);
}

template <class F>
struct Hsv {
  F hue, saturation, value;
};

// Where a colour (whole numbers, 0..255) falls along each axis: truncating gives its bin.
// The bins are exact. With at most 256 to an axis all numerators are whole and below 2^19, so a
// correctly rounded quotient cannot reach the next integer.
template <class F>
SALFAST_INLINE Hsv<F> hsv_position(F r, F g, F b, Hsv<float> bins) {
  const F zero{}, one = zero + 1.0f;
  const F high = greater(greater(r, g), b);
  const F chroma = high - lesser(lesser(r, g), b);
  const F turn = chroma * 6.0f;
  F angle = r == high ? g - b : g == high ? chroma * 2.0f + b - r : chroma * 4.0f + r - g;
  angle = angle < zero ? angle + turn : angle;
  return {
      angle * bins.hue / greater(turn, one),
      lesser<F>(chroma * bins.saturation / greater(high, one), zero + (bins.saturation - 1)),
      // The half keeps the product clear of integers, so that a reciprocal serves.
      lesser<F>((high * bins.value + 0.5f) * (1.0f / 255), zero + (bins.value - 1)),
  };
}

}  // namespace salfast
