// What can be launched. Pointers are the GPU's, and salfast/kernels/gpu owns the memory.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "math/distances.hpp"
#include "math/pixels.hpp"
#include "math/regions.hpp"
#include "math/timeline.hpp"
#include "math/vectors.hpp"

namespace salfast::cuda {

constexpr int kWarp = 32;

struct Queue {
  int device;
  uintptr_t stream;
};

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Pixels

// A stack of pictures with any strides, in bytes.
struct Stack {
  const uint8_t* data;
  int64_t count, height, width, frame, row, column, channel;
};

// What blocks add up for one pair. Top and left count from the far side, so all start at zero.
struct Change {
  unsigned long long sum, changed, box[4];
};

struct Compare {
  Stack first, later;  // one picture, and those that follow it
  int threshold;       // negative if only differences are wanted
  bool limited;
  Change* changes;
  double *differences, *shares;
  int64_t* boxes;
};
void run(Compare job, Queue queue);

// Both kinds of counts must start at zero.
struct HsvCounts {
  Stack rgb;
  int bins[3];
  int64_t* counts;
};
void run(const HsvCounts& job, Queue queue);

struct PairCounts {
  Stack from, to;
  int levels;
  bool limited;
  int64_t* counts;
};
void run(const PairCounts& job, Queue queue);

struct Nv12ToRgb {
  Stack luma, chroma;
  YuvMatrix matrix;
  uint8_t* rgb;
};
void run(const Nv12ToRgb& job, Queue queue);

// Part of a cell along one axis. A warp takes one piece down by one piece across.
struct Piece {
  int64_t begin, size, cell;
};

// The sums must start at zero.
struct CellDifferences {
  Stack before, after;
  const Piece *down, *across;
  int64_t pieces_down, pieces_across, cells_across;
  unsigned long long* sums;
};
void run(const CellDifferences& job, Queue queue);

struct BlockMotion {
  Stack before, after;
  int radius;
  float still;
  float* found;  // four numbers for each whole block
};
void run(const BlockMotion& job, Queue queue);

// Distances

// Sequences in the caller's order. A place is a position in `order`, which is longest first.
struct Set {
  const void* values;      // `dims` numbers for each point, an int32_t symbol, or a Step
  const int64_t* offsets;  // in points
  const int32_t* order;
  int64_t count;
  int dims;
};

// A lane holds kStrip neighbouring points of a y in registers, and a panel is a warp of lanes.
// The lanes of one y are neighbours, and all ys in a panel have equally many.
constexpr int kStrip = 16, kPanel = kStrip * kWarp;

struct alignas(16) Lane {
  int32_t index;  // of the y, or -1 if the lane is idle
  int32_t place;  // never less than the lane before
  int32_t column, length;
};

struct LayOut {
  Set y;
  const Lane* lanes;
  int64_t panels;
  int bytes;     // of a value
  void* values;  // [panel][dimension][k][lane]; a y's last point repeats to the end of its strip
};
void run(const LayOut& job, Queue queue);

// Rows from `first_row` on of a matrix, or of its condensed upper triangle.
struct Output {
  void* data;
  bool single, condensed;
  bool mirrored;  // the ys are the xs, and each pair is computed once
  int64_t first_row, columns;
};

struct Span {
  int64_t begin, count;
};

struct Align {
  Rule rule;
  Cost cost;
  bool single;
  int radius;  // negative for no window
  double indel;
  const void* table;  // [symbol of x][symbol of y]
  int64_t table_width;
  Set x;
  const Lane* lanes;
  const void* values;
  Output out;
  Span xs;  // places
  Span ys;  // panels that hold whole ys; with `state`, places of longer ys

  // Longer ys go in square tiles, one diagonal of tiles for each launch.
  const int64_t* first_panels;  // for each place
  void* state;                  // state_size() values for each pair
  int64_t tiles_down, tiles_across, diagonal;
};
void run(const Align& job, Queue queue);

// The column left of the next tile, each lane's last row and corner, and Hausdorff's two maxima.
SALFAST_INLINE int64_t state_size(int64_t tiles_down, int64_t tiles_across) {
  return tiles_down * kPanel + tiles_across * (kPanel + kWarp) + kWarp;
}

struct MakeSteps {
  Set paths;
  const double *dwells, *starts;
  Step* steps;  // path i's begin at offsets[i] + 2 * i
  int32_t* counts;
};
void run(const MakeSteps& job, Queue queue);

struct Delta {
  Set x, y;
  const int32_t *x_counts, *y_counts;
  const double* table;
  int64_t table_width;
  Output out;
  Span xs;
};
void run(const Delta& job, Queue queue);

// The k least of each row, or the k greatest. Ties go to the lower column, and NaN comes last.
struct Select {
  const void* values;
  bool single, greatest;
  int64_t rows, columns, k;
  int64_t skipped;  // row r leaves out column r + skipped, unless this is negative
  int64_t* indices;
  double* chosen;
};
void run(const Select& job, Queue queue);

// Factorization machines

struct Score {
  const void *starts, *indices, *values, *weights, *factors;
  bool single, narrow;  // float32 numbers, int32 indices
  int64_t rows, columns, rank;
  int64_t first, entries;  // `indices` and `values` hold this many, from this entry on
  double bias;
  void *scores, *sums;  // sums may be null
  int32_t* irregular;   // set if a row's offsets or indices are out of range, or do not rise
};
void run(const Score& job, Queue queue);

// Vectors

constexpr int kQueriesAtOnce = 16;

// The same four dimensions of four queries, as signed bytes.
struct alignas(16) FourQueries {
  int at[4];
};

struct ScanCodes {
  const unsigned* codes;  // [group][quad of dimensions][vector]
  const float *scales, *squares;
  const FourQueries* queries;  // [quad][query], padded to a multiple of kQueriesAtOnce
  int64_t vectors, count;
  int quads;
  QueryTerms terms;
  float rate;  // a vector's offset is this times its square
  float* scores;
};
void run(const ScanCodes& job, Queue queue);

}  // namespace salfast::cuda
