// Where distances go: a matrix, its upper triangle, or lists of nearest neighbours.
#pragma once

#include <algorithm>
#include <cmath>
#include <tuple>
#include <vector>

#include "drivers/sequences.hpp"

namespace salfast {

class Sink {
 public:
  virtual ~Sink() = default;
  // Sequence `row` is at values[slot] from each of `columns`. Every pair comes once. Calls for
  // different rows may overlap in time.
  virtual void take(int32_t row, const std::vector<Member>& columns, const double* values) = 0;
};

template <class T>
class MatrixSink : public Sink {
 public:
  MatrixSink(T* out, ptrdiff_t width, bool condensed)
      : out_(out), width_(width), condensed_(condensed) {}

  void take(int32_t row, const std::vector<Member>& columns, const double* values) override {
    auto column = columns.begin();
    ptrdiff_t start = row * width_;
    if (condensed_) {  // as scipy's pdist: row by row, right of the diagonal
      column =
          std::partition_point(column, columns.end(), [&](Member m) { return m.index <= row; });
      start -= (row + ptrdiff_t{1}) * (row + 2) / 2;
    }
    T* const out = out_;
    for (const auto end = columns.end(); column != end; ++column) {
      out[start + column->index] = T(values[column->slot]);
    }
  }

 private:
  T* out_;
  ptrdiff_t width_;
  bool condensed_;
};

// The k nearest for each row. Ties go to the lower index, and NaN is farthest.
class NearestSink : public Sink {
 public:
  NearestSink(ptrdiff_t rows, ptrdiff_t k, bool skip_self)
      : heaps_(rows * k, {INFINITY, INT32_MAX, true}), k_(k), skip_self_(skip_self) {}

  void take(int32_t row, const std::vector<Member>& columns, const double* values) override {
    const auto first = heaps_.begin() + row * k_, last = first + k_;
    for (const Member column : columns) {
      const double value = values[column.slot];
      if (value > first->distance || (skip_self_ && column.index == row)) continue;
      const Neighbour found{std::isnan(value) ? INFINITY : value, column.index, std::isnan(value)};
      if (!(found < *first)) continue;
      if (k_ <= kMostSorted) {
        auto at = first;
        for (; at + 1 != last && found < at[1]; ++at) *at = at[1];
        *at = found;
      } else {
        std::pop_heap(first, last);
        last[-1] = found;
        std::push_heap(first, last);
      }
    }
  }

  ptrdiff_t k() const { return k_; }

  // What is farther than this will not be kept.
  double limit(int32_t row) const { return heaps_[row * k_].distance; }

  void finish(int64_t* indices, double* distances) {
    for (auto first = heaps_.begin(); first != heaps_.end(); first += k_) {
      k_ <= kMostSorted ? std::reverse(first, first + k_) : std::sort_heap(first, first + k_);
    }
    for (const auto& [distance, index, undefined] : heaps_) {
      *indices++ = index;
      *distances++ = undefined ? NAN : distance;
    }
  }

 private:
  // Up to this many are kept in order, farthest first, which is quicker than a heap.
  static constexpr ptrdiff_t kMostSorted = 32;
  struct Neighbour {
    double distance;
    int32_t index;
    bool undefined;

    bool operator<(const Neighbour& other) const {
      return distance != other.distance
                 ? distance < other.distance
                 : std::tie(undefined, index) < std::tie(other.undefined, other.index);
    }
  };
  std::vector<Neighbour> heaps_;
  ptrdiff_t k_;
  bool skip_self_;
};

}  // namespace salfast
