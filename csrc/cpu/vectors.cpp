#include "cpu/vectors.hpp"

#include "cpu/simd.hpp"

namespace salfast::SALFAST_LEVEL {
namespace {

constexpr int kWide = 2;  // vectors of lanes that share each query's broadcast

// Adds to each lane the products of its four unsigned codes and four signed values.
template <bool Vnni>
SALFAST_INLINE I32 add_products(I32 sum, I32 codes, I32 values) {
#if SALFAST_X86_BYTES == 64
  if constexpr (Vnni) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(codes), "v"(values));
    return sum;
  }
  const __m512i pairs = _mm512_maddubs_epi16(__m512i(codes), __m512i(values));
  return sum + I32(_mm512_madd_epi16(pairs, _mm512_set1_epi16(1)));
#elif SALFAST_X86_BYTES == 32
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(codes), __m256i(values));
  return sum + I32(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
#else
  using I16 = Vector<int16_t>;
  using U32 = Vector<uint32_t>;
  const I16 pairs = I16(U16(codes) & 255) * (I16(U16(values) << 8) >> 8) +
                    I16(U16(codes) >> 8) * (I16(values) >> 8);
  return sum + (I32(U32(pairs) << 16) >> 16) + (I32(pairs) >> 16);
#endif
}

// Adds the terms of Count queries, from the one numbered `query`, for kWide * lanes vectors.
template <bool Vnni, int Count>
SALFAST_INLINE void add_terms(const CodeScan& s, const uint8_t* codes, ptrdiff_t vector,
                              ptrdiff_t query, F32 (&total)[kWide]) {
  I32 sums[Count][kWide] = {};
  const int8_t* values = s.queries + 4 * query;
  const ptrdiff_t quads = s.quads, step = 4 * s.count;
  // Each pass over a group fetches a share of the next one, so that memory is never idle.
  ptrdiff_t ahead = 4 * kGroup * (quads + quads * query / s.count);
  const ptrdiff_t fetched = (4 * kGroup * Count + s.count - 1) / s.count;
  const uint8_t* const first = codes;
  for (ptrdiff_t quad = 0; quad < quads;
       ++quad, codes += 4 * kGroup, values += step, ahead += fetched) {
    prefetch(first, ahead);
    prefetch(first, ahead + 64);
#pragma GCC unroll 16
    for (int j = 0; j < Count; ++j) {
      const I32 four = splat<I32>(load<int32_t>(values + 4 * j));
#pragma GCC unroll 2
      for (int k = 0; k < kWide; ++k)
        sums[j][k] = add_products<Vnni>(sums[j][k], load<I32>(codes + k * kBytes), four);
    }
  }
#pragma GCC unroll 16
  for (int j = 0; j < Count; ++j) {
#pragma GCC unroll 2
    for (int k = 0; k < kWide; ++k) {
      const ptrdiff_t i = vector + k * kLanes<float>, q = query + j;
      const F32 dot = __builtin_convertvector(sums[j][k] - s.zeros[q], F32);
      total[k] += score_term<Vector<uint32_t>>(dot, load<F32>(s.scales + i),
                                               load<F32>(s.offsets + i), s.terms, q);
    }
  }
}

template <bool Vnni>
void scan(const CodeScan& s, ptrdiff_t first_group, ptrdiff_t end_group) {
  constexpr int kMost = kBytes == 64 ? 12 : 4;  // as many sums as the registers hold
  for (ptrdiff_t i = first_group * kGroup; i < end_group * kGroup; i += kWide * kLanes<float>) {
    const uint8_t* codes = s.codes + 4 * (i / kGroup * kGroup * s.quads + i % kGroup);
    F32 total[kWide] = {};
    ptrdiff_t j = 0;
    for (; j + kMost <= s.count; j += kMost) add_terms<Vnni, kMost>(s, codes, i, j, total);
    for (; j + 4 <= s.count; j += 4) add_terms<Vnni, 4>(s, codes, i, j, total);
    if (j + 2 <= s.count) add_terms<Vnni, 2>(s, codes, i, j, total), j += 2;
    if (j < s.count) add_terms<Vnni, 1>(s, codes, i, j, total);
    for (int k = 0; k < kWide; ++k) store(s.scores + i + k * kLanes<float>, total[k]);
  }
}

}  // namespace

const VectorLoops vector_loops = {{scan<false>, scan<kBytes == 64>}};

}  // namespace salfast::SALFAST_LEVEL
