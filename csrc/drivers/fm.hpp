// Factorization machines: threads, scratch space and irregular rows around the vector loops.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "cpu/fm.hpp"
#include "drivers/buffer.hpp"
#include "drivers/sinks.hpp"
#include "runtime/pool.hpp"

namespace salfast {

template <class T>
const ScoreLoops<T>& score_loops() {
  if constexpr (sizeof(T) == 4) return fm_loops().f32;
  if constexpr (sizeof(T) == 8) return fm_loops().f64;
}

// Scores a row whose indices are unsorted or repeat. Repeats add up, as they do in scipy.
template <class T, class I>
class IrregularRow {
 public:
  void score(const Sparse<T, I>& x, const Machine<T>& machine, ptrdiff_t row, T* score, T* sums) {
    entries_.clear(), indices_.clear(), values_.clear();
    for (ptrdiff_t at = x.starts[row]; at < x.starts[row + 1]; ++at) {
      entries_.push_back({x.indices[at], x.values[at]});
    }
    std::sort(entries_.begin(), entries_.end(), [](auto a, auto b) { return a.first < b.first; });
    for (const auto& [index, value] : entries_) {
      if (index < 0 || index >= x.columns) {
        throw std::invalid_argument("X: expected column indices below " +
                                    std::to_string(x.columns) + ", but row " + std::to_string(row) +
                                    " has " + std::to_string(index));
      }
      if (!indices_.empty() && indices_.back() == index) {
        values_.back() += value;
      } else {
        indices_.push_back(index), values_.push_back(value);
      }
    }
    const int64_t starts[] = {0, int64_t(indices_.size())};
    score_loops<T>().wide({starts, indices_.data(), values_.data(), 1, x.columns}, machine, 0, 1,
                          score, sums);
  }

 private:
  std::vector<std::pair<int64_t, T>> entries_;
  std::vector<int64_t> indices_;
  std::vector<T> values_;
};

// With `sums`, also writes each row's sum of value times factors.
template <class T, class I>
void fm_score(const Sparse<T, I>& x, const Machine<T>& machine, Execution run, T* scores, T* sums) {
  const size_t work = (size_t(x.starts[x.rows]) + x.rows) * (machine.rank + 8);
  const ptrdiff_t tasks = std::min<size_t>(work >> 20 | 1, x.rows);
  const ScoreLoops<T>& loops = score_loops<T>();
  parallel_for(tasks, run, [&](size_t task, int) {
    const ptrdiff_t size = (x.rows + tasks - 1) / tasks,
                    last = std::min<ptrdiff_t>((task + 1) * size, x.rows);
    IrregularRow<T, I> irregular;
    for (ptrdiff_t row = task * size; row < last; ++row) {
      if constexpr (sizeof(I) == 4) row = loops.narrow(x, machine, row, last, scores, sums);
      if constexpr (sizeof(I) == 8) row = loops.wide(x, machine, row, last, scores, sums);
      if (row < last)
        irregular.score(x, machine, row, scores + row, sums ? sums + row * machine.rank : nullptr);
    }
  });
}

// Gives `sink` the negated scores, less the context's own, that may be among each context's best.
template <class T>
void fm_rank(const T* contexts, ptrdiff_t count, const T* blocks, ptrdiff_t candidates,
             ptrdiff_t rank, Execution run, NearestSink& sink) {
  // A group of contexts goes over as many blocks as the first cache holds.
  constexpr ptrdiff_t kGroup = 32;
  const ptrdiff_t total = (candidates + kCandidateBlock - 1) / kCandidateBlock;
  const ptrdiff_t stretch =
      std::max<ptrdiff_t>(24'000 / ((rank + 1) * kCandidateBlock * sizeof(T)), 1);
  const auto& loops = score_loops<T>();
  parallel_for((count + kGroup - 1) / kGroup,
               run.limited_to(count * candidates * (rank + 1), 1 << 21), [&](size_t task, int) {
                 std::vector<Member> members;
                 T scores[kCandidateBlock];
                 double negated[kCandidateBlock];
                 for (ptrdiff_t first = 0; first < total; first += stretch) {
                   const ptrdiff_t last = std::min(first + stretch, total);
                   for (ptrdiff_t row = task * kGroup;
                        row < std::min<ptrdiff_t>((task + 1) * kGroup, count); ++row) {
                     for (ptrdiff_t block = first;; ++block) {
                       const T floor = -sink.limit(row);
                       block = loops.next_block(blocks, block, last, contexts + row * rank, rank,
                                                floor, scores);
                       if (block == last) break;
                       members.clear();
                       const int32_t start = block * kCandidateBlock;
                       for (uint64_t bits = loops.contenders(scores, floor, sink.k()); bits;
                            bits &= bits - 1) {
                         const int32_t i = __builtin_ctzll(bits);
                         if (start + i >= candidates) break;
                         members.push_back({start + i, i});
                         negated[i] = -scores[i];
                       }
                       sink.take(row, members, negated);
                     }
                   }
                   if (first / stretch % 64 == 63) checkpoint();
                 }
               });
}

// Training is one sequence of updates, so that a seed fixes the model. It runs on one thread.

inline void fm_descend(const Descent& descent, Execution run) {
  constexpr ptrdiff_t kRows = 1024;
  parallel_for((descent.count + kRows - 1) / kRows, {1, run.poll}, [&](size_t task, int) {
    fm_loops().descend(descent, task * kRows,
                       std::min<ptrdiff_t>((task + 1) * kRows, descent.count));
  });
}

inline void fm_sweep(Sweep sweep, Execution run) {
  const auto& x = sweep.by_column;
  ptrdiff_t longest = 0;
  for (ptrdiff_t i = 0; i < x.rows; ++i)
    longest = std::max<ptrdiff_t>(longest, x.starts[i + 1] - x.starts[i]);
  Buffer<double> scratch;
  sweep.scratch = scratch.reserve((sweep.rank + 3) * (longest + 2 * kFactorPadding));
  parallel_for(x.rows, {1, run.poll},
               [&](size_t feature, int) { fm_loops().sweep(sweep, feature); });
}

}  // namespace salfast
