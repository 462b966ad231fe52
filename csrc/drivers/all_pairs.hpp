// The loop over all pairs that every distance shares: tiles, symmetry, threads and output.
#pragma once

#include <cmath>
#include <type_traits>

#include "drivers/buffer.hpp"
#include "drivers/sequences.hpp"
#include "drivers/sinks.hpp"
#include "math/distances.hpp"
#include "runtime/pool.hpp"

namespace salfast {

struct Range {
  ptrdiff_t begin, end;
  ptrdiff_t size() const { return end - begin; }
};

// Some sequences of one tile against a batch of another. Row r's results go to out + r * stride.
template <class E, class T>
struct Task {
  const Tile<E>&x, &y;
  Range rows, batch;
  bool reversed;  // x is a tile of the caller's ys, and y of the xs
  T* out;
  ptrdiff_t stride;
  int slot;
};

struct Plan {
  int batch;              // the most sequences that a task takes from y
  ptrdiff_t chunk;        // how many points of x make a good task
  bool symmetric;         // d(x, y) is d(y, x), and a sequence is at 0 from itself
  bool directed = false;  // a task gives one direction, and the distance is the greater of both
  bool root = false;      // the distance is the square root of what the tasks give
};

template <class E, class T, class Compute>
class AllPairs {
 public:
  AllPairs(Plan plan, Execution run, Sink& sink, Compute compute)
      : plan_(plan), run_(run), sink_(sink), compute_(compute) {}

  void within(const Sequences<E>& xs) {
    const auto tiles = tiles_of(xs);
    for (size_t i = 0; i < tiles.size(); ++i) {
      for (size_t j = plan_.symmetric ? i : 0; j < tiles.size(); ++j) {
        block(tiles[i], tiles[j], plan_.symmetric);
      }
    }
  }

  void between(const Sequences<E>& xs, const Sequences<E>& ys) {
    const auto y_tiles = tiles_of(ys);
    for (const auto& x : tiles_of(xs)) {
      for (const auto& y : y_tiles) block(x, y, false);
    }
  }

 private:
  struct Matrix {
    Buffer<T> buffer;
    ptrdiff_t rows, columns, stride;

    void shape(ptrdiff_t height, ptrdiff_t width) {
      rows = height, columns = width, stride = width + 64 / sizeof(T);  // spreads the cache sets
      buffer.reserve(rows * stride);
    }
    T* operator[](ptrdiff_t row) const { return buffer.data() + row * stride; }
  };

  void block(const Tile<E>& x, const Tile<E>& y, bool mirrored) {
    const bool diagonal = mirrored && &x == &y;
    const auto copy = [](T& to, T from) { to = from; };
    if (plan_.directed) {
      fill(forward_, x, y, false, false);
      fill(backward_, y, x, true, false);
      transpose(backward_, forward_, false, [](T& to, T from) { to = std::max(to, from); });
    } else if (std::min<ptrdiff_t>(x.size(), plan_.batch) > y.size()) {  // x fills more lanes
      fill(backward_, y, x, true, false);
      forward_.shape(x.size(), y.size());
      transpose(backward_, forward_, false, copy);
    } else {
      fill(forward_, x, y, false, diagonal);
      if (diagonal) transpose(forward_, forward_, true, copy);
    }
    if (diagonal) {
      for (ptrdiff_t i = 0; i < x.size(); ++i) forward_[i][i] = 0;
    }
    deliver(forward_, x, y);
    if (mirrored && !diagonal) {
      backward_.shape(y.size(), x.size());
      transpose(forward_, backward_, false, copy);
      deliver(backward_, y, x);
    }
  }

  // With `upper`, only what lies right of the diagonal is sure to be filled.
  void fill(Matrix& matrix, const Tile<E>& x, const Tile<E>& y, bool reversed, bool upper) {
    matrix.shape(x.size(), y.size());
    const size_t cells = size_t(x.offsets.back()) * y.offsets.back() * x.dims;
    const Execution run = run_.limited_to(cells, 1 << 19);
    ptrdiff_t chunk = plan_.chunk;
    if (run.threads > 1 && !plan_.directed) {  // several tasks for each thread, even with one batch
      const ptrdiff_t batches = (y.size() + plan_.batch - 1) / plan_.batch;
      chunk = std::min(chunk, x.offsets.back() * batches / (16 * run.threads));
    }
    std::vector<std::pair<Range, Range>> tasks;
    for (Range batch{0, 0}; batch.end < y.size();) {
      // A batch takes as long as its longest, so one far longer than the rest goes apart.
      batch = {batch.end, batch.end + 1};
      while (batch.end < y.size() && batch.size() < plan_.batch &&
             y.length(batch.begin) <= 4 * y.length(batch.end) + 64) {
        ++batch.end;
      }
      const ptrdiff_t height = upper ? batch.end - 1 : x.size();
      for (Range rows{0, 0}; rows.end < height;) {
        const auto ends = x.offsets.begin() + rows.end + 1;
        const auto full = std::lower_bound(ends, x.offsets.begin() + height, ends[-1] + chunk);
        rows = {rows.end, full - x.offsets.begin()};
        tasks.push_back({rows, batch});
      }
    }
    parallel_for(tasks.size(), run, [&](size_t index, int slot) {
      const auto [rows, batch] = tasks[index];
      compute_(Task<E, T>{x, y, rows, batch, reversed, matrix[rows.begin] + batch.begin,
                          matrix.stride, slot});
    });
  }

  // Calls put(to[j][i], from[i][j]) everywhere, or with `lower` where j > i.
  template <class Put>
  void transpose(const Matrix& from, const Matrix& to, bool lower, Put put) {
    constexpr ptrdiff_t kSide = 32;
    const Execution run = run_.limited_to(from.rows * from.columns, 1 << 17);
    parallel_for((to.rows + kSide - 1) / kSide, run, [&](size_t task, int) {
      const ptrdiff_t first = task * kSide, last = std::min(first + kSide, to.rows);
      for (ptrdiff_t start = 0; start < (lower ? last : to.columns); start += 4 * kSide) {
        for (ptrdiff_t j = first; j < last; ++j) {
          const ptrdiff_t stop = std::min(start + 4 * kSide, lower ? j : to.columns);
          T* const row = to[j];
          const T* const column = from[0] + j;
          for (ptrdiff_t i = start, stride = from.stride; i < stop; ++i)
            put(row[i], column[i * stride]);
        }
      }
    });
  }

  void deliver(const Matrix& matrix, const Tile<E>& x, const Tile<E>& y) {
    constexpr size_t kRows = 64;
    const Execution run = run_.limited_to(x.members.size() * y.members.size(), 1 << 16);
    parallel_for((x.members.size() + kRows - 1) / kRows, run, [&](size_t task, int) {
      double values[kTileSequences];
      for (size_t m = task * kRows; m < std::min((task + 1) * kRows, x.members.size()); ++m) {
        const T* row = matrix[x.members[m].slot];
        for (ptrdiff_t j = 0; j < matrix.columns; ++j) {
          // Counting in float keeps this loop in vectors. It is exact for 16 bits.
          if constexpr (std::is_integral_v<T>) {
            values[j] = float(row[j]) + (row[j] == kUnreachable<T> ? INFINITY : 0.0f);
          } else {
            values[j] = row[j];
          }
        }
        if (plan_.root) {
          for (ptrdiff_t j = 0; j < matrix.columns; ++j) values[j] = std::sqrt(values[j]);
        }
        sink_.take(x.members[m].index, y.members, values);
      }
    });
  }

  const Plan plan_;
  const Execution run_;
  Sink& sink_;
  Compute compute_;
  Matrix forward_, backward_;
};

// Gives `sink` the distance of each of `xs` to each of `ys`, or without `ys` to each of `xs`.
// compute(Task<E, T>) is called once for each pair of distinct sequences that symmetry leaves.
template <class T, class E, class Compute>
void all_pairs(const Sequences<E>& xs, const Sequences<E>* ys, Plan plan, Execution run, Sink& sink,
               Compute compute) {
  AllPairs<E, T, Compute> pairs(plan, run, sink, compute);
  ys ? pairs.between(xs, *ys) : pairs.within(xs);
}

}  // namespace salfast
