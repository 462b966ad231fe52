// Vectors as wide as the level being compiled, and the few operations that need intrinsics.
//
// Files in this folder are compiled once per level. They call no library template (see
// math/inline.hpp for why), allocate nothing and throw nothing: that is the drivers' work.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "math/inline.hpp"

#if defined(SALFAST_PORTABLE) || !defined(__SSE2__)
#define SALFAST_X86_BYTES 0
#elif defined(__AVX512BW__)
#define SALFAST_X86_BYTES 64
#elif defined(__AVX2__)
#define SALFAST_X86_BYTES 32
#else
#define SALFAST_X86_BYTES 16
#endif

#if SALFAST_X86_BYTES
#include <immintrin.h>
#endif

namespace salfast::SALFAST_LEVEL {

constexpr int kBytes = SALFAST_X86_BYTES ? SALFAST_X86_BYTES : 16;

template <class T, int Bytes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Bytes)));
};
template <class T, int Bytes = kBytes>
using Vector = typename VectorOf<T, Bytes>::type;
template <class T>
constexpr int kLanes = kBytes / sizeof(T);

using U8 = Vector<uint8_t>;
using U16 = Vector<uint16_t>;
using I32 = Vector<int32_t>;
using U64 = Vector<uint64_t>;
using F32 = Vector<float>;
using F64 = Vector<double>;

template <class V>
SALFAST_INLINE V load(const void* from) {
  V v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
SALFAST_INLINE void store(void* to, V v) {
  __builtin_memcpy(to, &v, sizeof v);
}

// The address may lie outside the array, so it is not formed as a pointer into it.
SALFAST_INLINE void prefetch(const void* base, ptrdiff_t bytes) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(base) + bytes));
}

// The first `count` < kBytes bytes, then zeros. Nothing past them is read.
SALFAST_INLINE U8 load_first(const uint8_t* from, size_t count) {
#if SALFAST_X86_BYTES == 64
  return U8(_mm512_maskz_loadu_epi8((uint64_t{1} << count) - 1, from));
#else
  U8 v{};
  __builtin_memcpy(&v, from, count);
  return v;
#endif
}

// The first `count` lanes of floats or doubles, then zeros. Nothing past them is read.
template <class T>
SALFAST_INLINE Vector<T> load_lanes(const T* from, int count) {
#if SALFAST_X86_BYTES == 32
  const I32 wanted = I32{0, 1, 2, 3, 4, 5, 6, 7} < int(count * sizeof(T) / 4);
  return Vector<T>(_mm256_maskload_ps(reinterpret_cast<const float*>(from), __m256i(wanted)));
#else
  return Vector<T>(load_first(reinterpret_cast<const uint8_t*>(from), count * sizeof(T)));
#endif
}

// The sum of a vector's lanes, by halves.
template <class T, int Bytes = kBytes>
SALFAST_INLINE T sum_lanes(Vector<T, Bytes> v) {
  if constexpr (Bytes == 16) {
    if constexpr (sizeof(T) == 4) return (v[0] + v[2]) + (v[1] + v[3]);
    return v[0] + v[1];
  } else {
    Vector<T, Bytes / 2> halves[2];
    __builtin_memcpy(halves, &v, Bytes);
    return sum_lanes<T, Bytes / 2>(halves[0] + halves[1]);
  }
}

template <class V, class T>
SALFAST_INLINE V splat(T value) {
  return value - V{};  // unlike V{} + value, this folds to a broadcast for floats too
}

// Adds, with infinity as the largest value: 16-bit lanes saturate.
template <class V>
SALFAST_INLINE V add(V a, V b) {
  return a + b;
}
SALFAST_INLINE U16 add(U16 a, U16 b) {
#if SALFAST_X86_BYTES == 64
  return U16(_mm512_adds_epu16(__m512i(a), __m512i(b)));
#elif SALFAST_X86_BYTES == 32
  return U16(_mm256_adds_epu16(__m256i(a), __m256i(b)));
#elif SALFAST_X86_BYTES == 16
  return U16(_mm_adds_epu16(__m128i(a), __m128i(b)));
#else
  return a + lesser<U16>(b, ~a);
#endif
}

template <class V>
SALFAST_INLINE V magnitude(V v) {
  using Bits = decltype(v < v);
  return V(Bits(v) & ~Bits(-V{}));
}

#if SALFAST_X86_BYTES == 64
SALFAST_INLINE F32 root(F32 v) { return _mm512_maskz_sqrt_ps(0xFFFF, v); }
SALFAST_INLINE F64 root(F64 v) { return _mm512_maskz_sqrt_pd(0xFF, v); }
#elif SALFAST_X86_BYTES == 32
SALFAST_INLINE F32 root(F32 v) { return _mm256_sqrt_ps(v); }
SALFAST_INLINE F64 root(F64 v) { return _mm256_sqrt_pd(v); }
#elif SALFAST_X86_BYTES == 16
SALFAST_INLINE F32 root(F32 v) { return _mm_sqrt_ps(v); }
SALFAST_INLINE F64 root(F64 v) { return _mm_sqrt_pd(v); }
#else
SALFAST_INLINE F32 root(F32 v) {
  for (int i = 0; i < kLanes<float>; ++i) v[i] = __builtin_sqrtf(v[i]);
  return v;
}
SALFAST_INLINE F64 root(F64 v) { return F64{__builtin_sqrt(v[0]), __builtin_sqrt(v[1])}; }
#endif

// a[k], b[k], a[k+1], b[k+1], ... from k = First.
template <size_t First, class V, size_t... I>
SALFAST_INLINE V interleave(V a, V b, std::index_sequence<I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (First + I / 2 + I % 2 * sizeof...(I))...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){(First + I / 2 + I % 2 * sizeof...(I))...});
#endif
}

// Transposes a square of N vectors of N lanes.
template <class V, size_t N>
SALFAST_INLINE void transpose(V (&rows)[N]) {
#pragma GCC unroll 8
  for (size_t round = 1; round < N; round *= 2) {
    V mixed[N];
#pragma GCC unroll 16
    for (size_t i = 0; i < N / 2; ++i) {
      mixed[2 * i] = interleave<0>(rows[i], rows[i + N / 2], std::make_index_sequence<N>());
      mixed[2 * i + 1] = interleave<N / 2>(rows[i], rows[i + N / 2], std::make_index_sequence<N>());
    }
#pragma GCC unroll 32
    for (size_t i = 0; i < N; ++i) rows[i] = mixed[i];
  }
}

// Lanes whose total is the sum of |a - b| over all bytes.
SALFAST_INLINE U64 sum_differences(U8 a, U8 b) {
#if SALFAST_X86_BYTES == 64
  return U64(_mm512_sad_epu8(__m512i(a), __m512i(b)));
#elif SALFAST_X86_BYTES == 32
  return U64(_mm256_sad_epu8(__m256i(a), __m256i(b)));
#elif SALFAST_X86_BYTES == 16
  return U64(_mm_sad_epu8(__m128i(a), __m128i(b)));
#else
  U64 sum = U64(greater(a, b) - lesser(a, b));
  sum = (sum & 0x00FF00FF00FF00FF) + (sum >> 8 & 0x00FF00FF00FF00FF);
  sum += sum >> 32;
  return (sum + (sum >> 16)) & 0xFFFF;
#endif
}

// Bit i is set where byte i is not zero.
SALFAST_INLINE uint64_t nonzero_bits(U8 v) {
#if SALFAST_X86_BYTES == 64
  return _mm512_test_epi8_mask(__m512i(v), __m512i(v));
#elif SALFAST_X86_BYTES == 32
  return ~uint32_t(_mm256_movemask_epi8(__m256i(v == 0)));
#elif SALFAST_X86_BYTES == 16
  return uint16_t(~_mm_movemask_epi8(__m128i(v == 0)));
#else
  // The product gathers one bit from each of eight bytes into the top byte.
  const U64 halves = U64(U8(v != 0) & 1);
  constexpr uint64_t kGather = 0x0102040810204080;
  return halves[0] * kGather >> 56 | halves[1] * kGather >> 56 << 8;
#endif
}

// Bit i is set where a[i] != b[i], for 2 * kLanes<uint16_t> elements.
SALFAST_INLINE uint64_t unequal_bits(const uint16_t* a, const uint16_t* b) {
  constexpr int kHalf = kLanes<uint16_t>;
  const U16 a0 = load<U16>(a), a1 = load<U16>(a + kHalf);
  const U16 b0 = load<U16>(b), b1 = load<U16>(b + kHalf);
#if SALFAST_X86_BYTES == 64
  return _mm512_cmpneq_epi16_mask(__m512i(a0), __m512i(b0)) |
         uint64_t{_mm512_cmpneq_epi16_mask(__m512i(a1), __m512i(b1))} << kHalf;
#elif SALFAST_X86_BYTES == 32
  const __m256i packed = _mm256_packs_epi16(__m256i(a0 == b0), __m256i(a1 == b1));
  return ~uint32_t(_mm256_movemask_epi8(_mm256_permute4x64_epi64(packed, 0xD8)));
#elif SALFAST_X86_BYTES == 16
  return uint16_t(~_mm_movemask_epi8(_mm_packs_epi16(__m128i(a0 == b0), __m128i(a1 == b1))));
#else
  using Half = Vector<uint8_t, kHalf>;
  const Half halves[] = {__builtin_convertvector(a0 != b0, Half),
                         __builtin_convertvector(a1 != b1, Half)};
  return nonzero_bits(load<U8>(halves));
#endif
}

// Lane i holds bytes 3i, 3i+1 and 3i+2 in its low 24 bits. Reads up to kBytes bytes.
SALFAST_INLINE I32 load_triples(const uint8_t* from) {
#if SALFAST_X86_BYTES >= 32
  const __m128i spread = _mm_setr_epi8(0, 1, 2, -1, 3, 4, 5, -1, 6, 7, 8, -1, 9, 10, 11, -1);
#endif
#if SALFAST_X86_BYTES == 64
  const I32 order = {0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0};
  const __m512i parts = _mm512_maskz_permutexvar_epi32(0xFFFF, __m512i(order), load<__m512i>(from));
  return I32(_mm512_shuffle_epi8(parts, _mm512_maskz_broadcast_i32x4(0xFFFF, spread)));
#elif SALFAST_X86_BYTES == 32
  const I32 order = {0, 1, 2, 0, 3, 4, 5, 0};
  const __m256i parts = _mm256_permutevar8x32_epi32(load<__m256i>(from), __m256i(order));
  return I32(_mm256_shuffle_epi8(parts, _mm256_broadcastsi128_si256(spread)));
#else
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  return I32{load<int32_t>(from), load<int32_t>(from + 3), load<int32_t>(from + 6),
             load<int32_t>(from + 9)};
#endif
}

}  // namespace salfast::SALFAST_LEVEL
