#include "cpu/pixels.hpp"

#include "cpu/simd.hpp"

namespace salfast::SALFAST_LEVEL {
namespace {

// Where to prefetch the newer picture, the one that may not be in a cache yet: some rows down.
SALFAST_INLINE ptrdiff_t rows_ahead(Rows rows, Extent size) {
  return rows.stride * (1 + 4096 / size.width);
}

// Calls visit on each pair of vectors along two rows. The last pair is padded with zeros.
template <class Visit>
SALFAST_INLINE void each_vector(const uint8_t* a, const uint8_t* b, ptrdiff_t width,
                                ptrdiff_t ahead, Visit visit) {
  ptrdiff_t x = 0;
#pragma GCC unroll 4
  for (; x + kBytes <= width; x += kBytes) {
    prefetch(b + x, ahead);
    visit(load<U8>(a + x), load<U8>(b + x));
  }
  if (x < width) visit(load_first(a + x, width - x), load_first(b + x, width - x));
}

template <bool Limited>
SALFAST_INLINE U8 visible(U8 luma) {
  return Limited ? clip_limited(luma) : luma;
}

template <bool Limited>
uint64_t difference(Rows a, Rows b, Extent size) {
  const ptrdiff_t ahead = rows_ahead(b, size);
  U64 sum{};
  for (ptrdiff_t y = 0; y < size.height; ++y) {
    each_vector(a.first + y * a.stride, b.first + y * b.stride, size.width, ahead, [&](U8 p, U8 q) {
      sum += sum_differences(visible<Limited>(p), visible<Limited>(q));
    });
  }
  return sum_lanes<uint64_t>(sum);
}

template <bool Limited>
Change change(Rows a, Rows b, Extent size, uint8_t threshold) {
  const U8 zero{}, limit = zero + threshold;
  const auto gap = [](U8 p, U8 q) {
    return absolute_difference(visible<Limited>(p), visible<Limited>(q));
  };
  const auto excess = [&](U8 gaps) { return greater(gaps, limit) - limit; };
  Change found{0, 0, size.height, size.width, 0, 0};
  const ptrdiff_t ahead = rows_ahead(b, size);
  U64 sum{}, changed{};
  for (ptrdiff_t y = 0; y < size.height; ++y) {
    const uint8_t *p = a.first + y * a.stride, *q = b.first + y * b.stride;
    // Most rows of a screen repeat exactly, and finding that out takes a fifth of the work.
    U8 any{};
    each_vector(p, q, size.width, ahead, [&](U8 u, U8 v) { any |= u ^ v; });
    if (!nonzero_bits(any)) continue;

    any = zero;
    each_vector(p, q, size.width, ahead, [&](U8 u, U8 v) {
      const U8 gaps = gap(u, v), over = lesser<U8>(excess(gaps), zero + 1);
      sum += sum_differences(gaps, zero);
      changed += sum_differences(over, zero);
      any |= over;
    });
    if (!nonzero_bits(any)) continue;

    found.top = lesser(found.top, y);
    found.bottom = y + 1;
    // Only the columns outside the box so far can widen it.
    const auto changed_bits = [&](ptrdiff_t x) {
      const ptrdiff_t rest = size.width - x;
      return nonzero_bits(excess(rest < kBytes
                                     ? gap(load_first(p + x, rest), load_first(q + x, rest))
                                     : gap(load<U8>(p + x), load<U8>(q + x))));
    };
    for (ptrdiff_t x = 0; x < found.left; x += kBytes) {
      if (const uint64_t bits = changed_bits(x)) {
        found.left = lesser<ptrdiff_t>(found.left, x + __builtin_ctzll(bits));
      }
    }
    for (ptrdiff_t x = (size.width - 1) / kBytes * kBytes; x + kBytes > found.right; x -= kBytes) {
      if (const uint64_t bits = changed_bits(x)) {
        found.right = greater<ptrdiff_t>(found.right, x + 64 - __builtin_clzll(bits));
      }
    }
  }
  found.sum = sum_lanes<uint64_t>(sum);
  found.changed = sum_lanes<uint64_t>(changed);
  return found;
}

// Histograms turn a stretch of a row into bin numbers, then count them a block at a time.
constexpr int kBlock = 64, kStretch = 32 * kBlock;
struct Codes {
  alignas(64) uint16_t at[kStretch + kBlock];  // count() looks one past the end
};

// Neighbours mostly share a bin, so a block with few runs is counted by run.
SALFAST_INLINE void count(Codes& codes, int length, Tally tally) {
  constexpr int kFewRuns = 20;
  codes.at[length] = 0;
  int x = 0;
  for (; x + kBlock <= length; x += kBlock) {
    const uint16_t* block = codes.at + x;
    uint64_t ends = uint64_t{1} << (kBlock - 1);
    for (int i = 0; i < kBlock; i += kBytes) ends |= unequal_bits(block + i, block + i + 1) << i;
    if (__builtin_popcountll(ends) <= kFewRuns) {
      for (int previous = -1; ends; ends &= ends - 1) {
        const int end = __builtin_ctzll(ends);
        tally.counts[block[end]] += end - previous;
        previous = end;
      }
    } else {
#pragma GCC unroll 16
      for (int i = 0; i < kBlock; ++i) ++(tally.counts + i % kTallyWays * tally.stride)[block[i]];
    }
  }
  for (; x < length; ++x) ++(tally.counts + x % kTallyWays * tally.stride)[codes.at[x]];
}

template <bool Limited>
void cooccurrence(Rows a, Rows b, Extent size, uint16_t levels, Tally tally) {
  Codes codes;
  for (ptrdiff_t y = 0; y < size.height; ++y) {
    for (ptrdiff_t x = 0; x < size.width; x += kStretch) {
      const uint8_t *p = a.first + y * a.stride + x, *q = b.first + y * b.stride + x;
      const int length = lesser<ptrdiff_t>(kStretch, size.width - x);
      for (int i = 0; i < length; ++i) {
        codes.at[i] =
            grey_level<Limited>(p[i], levels) * levels + grey_level<Limited>(q[i], levels);
      }
      count(codes, length, tally);
    }
  }
}

SALFAST_INLINE Vector<uint16_t, kBytes / 2> hsv_codes(const uint8_t* rgb, int red_shift,
                                                      Hsv<float> bins) {
  const I32 pixels = load_triples(rgb);
  const auto channel = [&](int shift) {
    return __builtin_convertvector(pixels >> shift & 255, F32);
  };
  const auto bin = [](F32 position) { return __builtin_convertvector(position, I32); };
  const Hsv<F32> at = hsv_position(channel(red_shift), channel(8), channel(16 - red_shift), bins);
  // Codes fit 16 bits, and every level multiplies 16-bit lanes quickly.
  const U16 code = (U16(bin(at.hue)) * uint16_t(bins.saturation) + U16(bin(at.saturation))) *
                       uint16_t(bins.value) +
                   U16(bin(at.value));
  return __builtin_convertvector(I32(code), Vector<uint16_t, kBytes / 2>);
}

// Whether the kBlock + 1 pixels from here all have one colour.
SALFAST_INLINE bool flat(const uint8_t* rgb) {
  U8 any{};
  for (int i = 0; i < 3 * kBlock; i += kBytes) any |= load<U8>(rgb + i) ^ load<U8>(rgb + i + 3);
  return !nonzero_bits(any);
}

void hsv(Rows rgb, Extent size, bool reversed, Hsv<float> bins, Tally tally) {
  constexpr int kPixels = kLanes<float>;
  const int red_shift = reversed ? 16 : 0;
  Codes codes;
  for (ptrdiff_t y = 0; y < size.height; ++y) {
    for (ptrdiff_t x = 0; x < size.width; x += kStretch) {
      const uint8_t* p = rgb.first + y * rgb.stride + 3 * x;
      const int length = lesser<ptrdiff_t>(kStretch, size.width - x);
      int i = 0;
      for (; 3 * (i + kBlock) + kBytes <= 3 * length; i += kBlock) {
        if (flat(p + 3 * i)) {
          const auto same = hsv_codes(p + 3 * i, red_shift, bins);
          for (int k = i; k < i + kBlock; k += kPixels) store(codes.at + k, same);
        } else {
          for (int k = i; k < i + kBlock; k += kPixels) {
            store(codes.at + k, hsv_codes(p + 3 * k, red_shift, bins));
          }
        }
      }
      for (; 3 * i + kBytes <= 3 * length; i += kPixels) {
        store(codes.at + i, hsv_codes(p + 3 * i, red_shift, bins));
      }
      for (; i < length; i += kPixels) {
        const U8 padded = load_first(p + 3 * i, 3 * (length - i));
        store(codes.at + i, hsv_codes(reinterpret_cast<const uint8_t*>(&padded), red_shift, bins));
      }
      count(codes, length, tally);
    }
  }
}

}  // namespace

const PixelLoops pixel_loops = {
    {difference<false>, difference<true>},
    {change<false>, change<true>},
    {cooccurrence<false>, cooccurrence<true>},
    hsv,
};

}  // namespace salfast::SALFAST_LEVEL
