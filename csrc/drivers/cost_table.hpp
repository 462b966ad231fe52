// A caller's table of costs, cut down to the symbols that occur.
#pragma once

#include <cmath>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "cpu/distances.hpp"
#include "drivers/buffer.hpp"
#include "drivers/sequences.hpp"
#include "runtime/pool.hpp"

namespace salfast {

// costs[a * side + b] is the cost between symbol a of an x and symbol b of a y.
struct Table {
  const double* costs;
  ptrdiff_t side;

  static constexpr double kLargest = 1e30;  // float32 can add up the longest sequences of these

  double checked(ptrdiff_t a, ptrdiff_t b) const {
    const double cost = costs[a * side + b];
    if (!(cost >= 0 && (cost <= kLargest || cost == INFINITY))) refuse(a, b, cost);
    return cost;
  }

  [[noreturn, gnu::cold]] static void refuse(ptrdiff_t a, ptrdiff_t b, double cost) {
    throw std::invalid_argument("cost: expected numbers from 0 to 1e30, or infinity, but cost[" +
                                std::to_string(a) + ", " + std::to_string(b) + "] is " +
                                std::to_string(cost));
  }
};

using Symbols = Sequences<int32_t>;

class UsedTable {
 public:
  bool symmetric;      // and zero on the diagonal; never set if there are ys
  bool whole = true;   // every finite cost is a whole number
  double largest = 0;  // finite cost

  // Renumbers the symbols of the sequences from 0.
  UsedTable(Table table, Symbols& xs, Symbols* ys, Execution run)
      : symmetric(!ys),
        table_(table),
        x_(renumber(xs)),
        y_(ys ? renumber(*ys) : x_),
        run_(run.limited_to(x_.size() * y_.size(), 1 << 16)) {
    std::mutex mutex;
    in_bands(x_.size(), [&](size_t first, size_t last) {
      double most = 0;
      bool fractions = false, mirrored = !ys;
      for (size_t i = first; i < last; ++i) {
        for (const int32_t b : y_) {
          const double cost = table.checked(x_[i], b);
          if (cost == INFINITY) continue;
          if (cost > most) most = cost;
          fractions |= cost + 0x1p52 - 0x1p52 != cost;  // the sum is rounded to a whole number
        }
        mirrored = mirrored && at(i, i) == 0;
      }
      for (size_t j = 0; mirrored && j < last; ++j) {
        for (size_t i = first; i < last; ++i) mirrored &= at(i, j) == at(j, i);
      }
      const std::lock_guard lock(mutex);
      largest = std::max(largest, most), whole &= !fractions, symmetric &= mirrored;
    });
  }

  // For each symbol of a y, a row of its costs to the symbols of x; if `reversed`, the other way.
  template <class T>
  struct Rows {
    Buffer<T> costs;
    ptrdiff_t length = 0;  // padded to whole vectors
  };

  template <class T>
  Rows<T> rows(bool reversed, T unreachable = kUnreachable<T>) const {
    const ptrdiff_t count = (reversed ? x_ : y_).size(), used = (reversed ? y_ : x_).size();
    Rows<T> made{{}, (used + kMostLanes - 1) / kMostLanes * kMostLanes};
    made.costs.reserve(count * made.length);
    const bool by_row = reversed || symmetric;
    const int32_t *own = (reversed ? x_ : y_).data(), *others = (reversed ? y_ : x_).data();
    const ptrdiff_t down = by_row ? table_.side : 1, across = by_row ? 1 : table_.side;
    in_bands(count, [&, most = largest](size_t first, size_t last) {
      for (size_t i = first; i < last; ++i) {
        const double* costs = table_.costs + own[i] * down;
        T* row = made.costs.data() + i * made.length;
        for (ptrdiff_t j = 0; j < used; ++j) {
          const double cost = costs[others[j] * across];
          row[j] = cost <= most ? T(cost) : unreachable;
        }
        std::fill(row + used, row + made.length, T{});
      }
    });
    return made;
  }

  // Both directions, made only once if they are the same.
  template <class T>
  class Both {
   public:
    explicit Both(const UsedTable& table, T unreachable = kUnreachable<T>)
        : forward_(table.rows<T>(false, unreachable)),
          backward_(table.symmetric ? Rows<T>{} : table.rows<T>(true, unreachable)) {}
    const Rows<T>& operator[](bool reversed) const {
      return reversed && backward_.length ? backward_ : forward_;
    }

   private:
    Rows<T> forward_, backward_;
  };

 private:
  template <class Body>
  void in_bands(size_t rows, Body body) const {
    constexpr size_t kBand = 16;
    parallel_for((rows + kBand - 1) / kBand, run_,
                 [&](size_t band, int) { body(band * kBand, std::min(rows, (band + 1) * kBand)); });
  }

  double at(size_t i, size_t j) const { return table_.costs[x_[i] * table_.side + y_[j]]; }

  std::vector<int32_t> renumber(Symbols& sequences) const {
    std::vector<int32_t> number(table_.side), used;
    number[0] = sequences.values.empty();  // padding needs some symbol
    for (const int32_t symbol : sequences.values) number[symbol] = 1;
    for (int32_t symbol = 0; symbol < table_.side; ++symbol) {
      if (!number[symbol]) continue;
      number[symbol] = used.size();
      used.push_back(symbol);
    }
    for (int32_t& symbol : sequences.values) symbol = number[symbol];
    return used;
  }

  Table table_;
  std::vector<int32_t> x_, y_;
  Execution run_;
};

}  // namespace salfast
