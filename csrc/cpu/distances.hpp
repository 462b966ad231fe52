// Vector loops that compare many sequences (the rows) with a batch of others, one in each lane.
#pragma once

#include "math/distances.hpp"
#include "runtime/isa.hpp"

namespace salfast {

constexpr int kWideStrip = 8, kNarrowStrip = 4, kMostLanes = 32;

// A few columns of the programme, which stay in registers while every row sequence goes by.
// Pointers to T other than `x` are arrays of whole, aligned vectors.
template <class T>
struct Strip {
  Rule rule;
  Cost cost;
  int dims;
  ptrdiff_t radius;  // at most the longest length, which means no window
  T indel;

  const void* x;             // `dims` numbers of type T for each point, or one int32_t symbol
  const ptrdiff_t* offsets;  // where each sequence starts in x, in points, and where the last ends
  ptrdiff_t sequences;

  // Numbers as [dimension][column], or for a table the profile: costs as [symbol][column].
  const T* y;
  const int32_t* lengths;  // of each lane's sequence, longest first; unused lanes repeat the last
  ptrdiff_t column;
  int width;  // kWideStrip or kNarrowStrip; a lane that ends sooner repeats its last point

  T* edge;     // for each point, the column left of the strip; filled in when `column` is 0
  T* results;  // for each sequence; complete after the last strip
};

template <class T>
struct LaneLoops {
  int lanes;
  void (*strip)(const Strip<T>& strip);
  // to[s * stride + lane] = rows[lane][s], for s below `length`, a multiple of kMostLanes.
  void (*to_lanes)(const T* const* rows, ptrdiff_t length, T* to, ptrdiff_t stride);
  // least[s] = the least table[symbols[k] * length + s] over k.
  void (*least_rows)(const T* table, ptrdiff_t length, const int32_t* symbols, ptrdiff_t count,
                     T* least);
  // For each sequence, the greatest of the vectors that its symbols pick from `profile`.
  void (*greatest_picked)(const T* profile, const int32_t* x, const ptrdiff_t* offsets,
                          ptrdiff_t sequences, T* results);
};

struct DistanceLoops {
  LaneLoops<uint16_t> u16;  // tables only
  LaneLoops<float> f32;
  LaneLoops<double> f64;
};

SALFAST_DISPATCH(DistanceLoops, distance_loops)

}  // namespace salfast
