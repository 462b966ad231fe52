// Vector loops of factorization machines. The vectors run along the factors.
#pragma once

#include <cstddef>
#include <cstdint>

#include "math/fm.hpp"
#include "runtime/isa.hpp"

namespace salfast {

// Compressed rows (or columns). `starts` has been checked to rise from 0 to within the other two.
template <class T, class I>
struct Sparse {
  const I *starts, *indices;
  const T* values;
  ptrdiff_t rows, columns;
};

template <class T>
struct Machine {
  T bias;
  const T *weights, *factors;
  ptrdiff_t rank;
};

// Training keeps each feature's factors padded to a multiple of this, and its other state together.
constexpr int kFactorPadding = 16, kMostRank = 512;
struct Feature {
  float weight, share;  // `share` of the penalties falls on each of the feature's rows
  float weight_squares, factor_squares;
};

struct Descent {
  Sparse<float, int32_t> x;  // every row's indices rise
  const float *targets, *row_weights;
  const int32_t *order, *against;  // with `against`, row order[i] should outscore row against[i]
  ptrdiff_t count;
  Feature* features;  // one more than x has columns: the last is the bias
  float* factors;
  int padded_rank;
  Loss loss;
  bool adaptive;
  float rate, weight_penalty, factor_penalty;
};

// One pass of coordinate updates under a weighted squared loss. Coordinate 0 is the linear weight.
struct Sweep {
  Sparse<double, int32_t> by_column;
  double* state;       // for each row: its residual, its weight, and its `rank` factor sums
  double* parameters;  // for each feature, 1 + rank
  const double *penalties, *noise;  // 1 + rank; and like `parameters`, or null for the optimum
  int rank;
  double* scratch;  // (3 + rank) * (the longest column + 2 * kFactorPadding)
};

// Candidates lie in blocks of this many: their own scores, then each factor's sums.
constexpr int kCandidateBlock = 64;

template <class T>
struct ScoreLoops {
  // Scores rows from `first`, and writes their factor sums if `sums` is given. Returns where it
  // stopped: at `last`, or at a row whose indices do not rise within the columns.
  ptrdiff_t (*narrow)(const Sparse<T, int32_t>&, const Machine<T>&, ptrdiff_t first, ptrdiff_t last,
                      T* scores, T* sums);
  ptrdiff_t (*wide)(const Sparse<T, int64_t>&, const Machine<T>&, ptrdiff_t first, ptrdiff_t last,
                    T* scores, T* sums);
  // The first block in [first, last) with a score that is not below `floor`, with its scores.
  ptrdiff_t (*next_block)(const T* blocks, ptrdiff_t first, ptrdiff_t last, const T* context,
                          ptrdiff_t rank, T floor, T* scores);
  // Bit i is set unless a block's scores[i] is below `floor`. Where that leaves many more than k,
  // it is also clear if k others are greater.
  uint64_t (*contenders)(const T* scores, T floor, ptrdiff_t k);
};

struct FmLoops {
  ScoreLoops<float> f32;
  ScoreLoops<double> f64;
  void (*descend)(const Descent&, ptrdiff_t first, ptrdiff_t last);
  void (*sweep)(const Sweep&, ptrdiff_t feature);
};

SALFAST_DISPATCH(FmLoops, fm_loops)

}  // namespace salfast
