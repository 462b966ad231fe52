// How shared maths is declared.
#pragma once

// Internal linkage matters: of an ordinary inline function the linker keeps one copy, and if that
// were the AVX-512 one it would crash older processors.
#ifdef __CUDACC__
#define SALFAST_INLINE static __host__ __device__ __forceinline__
#else
#define SALFAST_INLINE static inline __attribute__((always_inline))
#endif

namespace salfast {

// T is a scalar or a vector of lanes.
template <class T>
SALFAST_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <class T>
SALFAST_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

#ifdef __CUDA_ARCH__
// One instruction where the comparison takes two. They differ only for NaN, which no kernel passes.
SALFAST_INLINE float lesser(float a, float b) { return fminf(a, b); }
SALFAST_INLINE float greater(float a, float b) { return fmaxf(a, b); }
#endif

}  // namespace salfast
