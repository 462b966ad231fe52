#include "cpu/fm.hpp"

#include "cpu/simd.hpp"

#define EACH_VECTOR(k) _Pragma("GCC unroll 8") for (int k = 0; k < N; ++k)

namespace salfast::SALFAST_LEVEL {
namespace {

// Features come in no order, so each one's factors are asked for about this many lines ahead.
constexpr int kLinesAhead = 64;

// Asks for entries [first, last) of the matrix. Among so many scattered loads, the processor does
// not do so by itself.
template <class T, class I>
SALFAST_INLINE void prefetch_entries(const Sparse<T, I>& x, ptrdiff_t first, ptrdiff_t last) {
  for (; first < last; first += 64 / greater(sizeof(T), sizeof(I))) {
    prefetch(x.indices, first * sizeof(I));
    prefetch(x.values, first * sizeof(T));
  }
}
constexpr int kEntriesAhead = 512;

// Rows with rank = N whole vectors, or any rank if N is 0.
template <class T, class I, int N>
ptrdiff_t score_rows(const Sparse<T, I> x, const Machine<T> m, ptrdiff_t first, ptrdiff_t last,
                     T* scores, T* sums) {
  using V = Vector<T>;
  const ptrdiff_t rank = N ? N * kLanes<T> : m.rank, bytes = rank * sizeof(T);
  const ptrdiff_t ahead = kLinesAhead / ((bytes + 64) / 64) + 4, entries = x.starts[x.rows];
  const bool many = x.columns * sizeof(T) > 1 << 18;  // weights that a cache does not hold
  for (ptrdiff_t row = first; row < last; ++row) {
    const ptrdiff_t begin = x.starts[row], end = x.starts[row + 1];
    prefetch_entries(x, begin + kEntriesAhead, end + kEntriesAhead);
    V sum[N ? N : 1] = {}, pairs[N ? N : 1] = {};
    T linear = m.bias;
    ptrdiff_t previous = -1;
    const ptrdiff_t lead = lesser(ahead, entries - end);
    for (ptrdiff_t at = begin; at < end; ++at) {
      const ptrdiff_t feature = x.indices[at];
      if (feature <= previous || feature >= x.columns) return row;
      previous = feature;
      const size_t coming = x.indices[at + lead];  // unchecked, so it may wrap
      for (ptrdiff_t line = 0; line < bytes; line += 64) prefetch(m.factors, coming * bytes + line);
      if (many) prefetch(m.weights, coming * sizeof(T));
      linear += m.weights[feature] * x.values[at];
      EACH_VECTOR(k) {
        const V factors = load<V>(m.factors + feature * rank + k * kLanes<T>);
        add_feature<V>(factors * x.values[at], sum[k], pairs[k]);
      }
    }
    if constexpr (N > 0) {
      EACH_VECTOR(k) {
        if (k) pairs[0] += pairs[k];
        if (sums) store(sums + row * rank + k * kLanes<T>, sum[k]);
      }
    } else {
      for (ptrdiff_t f = 0; f < rank; f += kLanes<T>) {
        const int lanes = lesser<ptrdiff_t>(rank - f, kLanes<T>);
        V part{};
        for (ptrdiff_t at = begin; at < end; ++at) {
          const T* factors = m.factors + x.indices[at] * rank + f;
          const V some = lanes == kLanes<T> ? load<V>(factors) : load_lanes(factors, lanes);
          add_feature<V>(some * x.values[at], part, pairs[0]);
        }
        for (int lane = 0; sums && lane < lanes; ++lane) sums[row * rank + f + lane] = part[lane];
      }
    }
    scores[row] = linear + sum_lanes<T>(pairs[0]);
  }
  return last;
}

template <class T, class I>
ptrdiff_t score(const Sparse<T, I>& x, const Machine<T>& m, ptrdiff_t first, ptrdiff_t last,
                T* scores, T* sums) {
  switch (m.rank % kLanes<T> ? 0 : m.rank / kLanes<T>) {
    case 1:
      return score_rows<T, I, 1>(x, m, first, last, scores, sums);
    case 2:
      return score_rows<T, I, 2>(x, m, first, last, scores, sums);
    case 4:
      return score_rows<T, I, 4>(x, m, first, last, scores, sums);
    case 8:
      return score_rows<T, I, 8>(x, m, first, last, scores, sums);
    default:
      return score_rows<T, I, 0>(x, m, first, last, scores, sums);
  }
}

template <class T>
ptrdiff_t next_block(const T* blocks, ptrdiff_t first, ptrdiff_t last, const T* context,
                     ptrdiff_t rank, T floor, T* scores) {
  using V = Vector<T>;
  constexpr int N = kCandidateBlock / kLanes<T> < 8 ? kCandidateBlock / kLanes<T> : 8;
  for (; first < last; ++first) {
    U8 reached{};
    for (int part = 0; part < kCandidateBlock; part += N * kLanes<T>) {
      const T* rows = blocks + first * (rank + 1) * kCandidateBlock + part;
      V total[N];
      EACH_VECTOR(k) total[k] = load<V>(rows + k * kLanes<T>);
      for (ptrdiff_t f = 0; f < rank; ++f) {
        rows += kCandidateBlock;
        EACH_VECTOR(k) total[k] += load<V>(rows + k * kLanes<T>) * context[f];
      }
      EACH_VECTOR(k) {
        store(scores + part + k * kLanes<T>, total[k]);
        reached |= ~U8(total[k] < floor);
      }
    }
    if (nonzero_bits(reached)) break;
  }
  return first;
}

// Bit i is set where test(v) holds for element i of a block, in its vector v.
template <class T, class Test>
SALFAST_INLINE uint64_t block_bits(Test test) {
  using Bytes = Vector<int8_t, kLanes<T>>;
  int8_t flags[kCandidateBlock];
  for (int i = 0; i < kCandidateBlock; i += kLanes<T>) {
    store(flags + i, __builtin_convertvector(test(i / kLanes<T>), Bytes));
  }
  uint64_t bits = 0;
  for (int i = 0; i < kCandidateBlock; i += kBytes) bits |= nonzero_bits(load<U8>(flags + i)) << i;
  return bits;
}

template <class T>
uint64_t contenders(const T* scores, T floor, ptrdiff_t k) {
  using V = Vector<T>;
  constexpr int N = kCandidateBlock / kLanes<T>;
  const auto part = [&](int v) { return load<V>(scores + v * kLanes<T>); };
  const uint64_t bits = ~block_bits<T>([&](int v) { return part(v) < floor; });
  if (__builtin_popcountll(bits) <= 2 * k) return bits;
  V above[N] = {};
  for (int i = 0; i < kCandidateBlock; ++i) {
    EACH_VECTOR(v) above[v] = part(v) < scores[i] ? above[v] + 1 : above[v];
  }
  return bits & block_bits<T>([&](int v) { return above[v] < T(k); });
}

// One row's part in a step of gradient descent, with N vectors of factors, or any number if N is 0.
template <int N>
struct Example {
  static constexpr int kMost = N ? N : kMostRank / kLanes<float>;
  const Descent& d;
  const ptrdiff_t begin, end;
  const int vectors;
  F32 sum[kMost];
  float score, squares = 0, sum_squares;

  F32* factors_of(ptrdiff_t at) const {
    return reinterpret_cast<F32*>(d.factors) + ptrdiff_t{d.x.indices[at]} * vectors;
  }

  // Fetches the features of row `coming` on the way.
  __attribute__((always_inline)) Example(const Descent& d, ptrdiff_t row, ptrdiff_t coming)
      : d(d),
        begin(d.x.starts[row]),
        end(d.x.starts[row + 1]),
        vectors(N ? N : d.padded_rank / kLanes<float>) {
    F32 pairs[kMost];
    for (int k = 0; k < vectors; ++k) sum[k] = pairs[k] = F32{};
    float linear = 0;
    const ptrdiff_t lead = lesser(d.x.starts[coming] - begin, d.x.starts[d.x.rows] - end);
    for (ptrdiff_t at = begin; at < end; ++at) {
      const ptrdiff_t later = at + lead;
      for (int line = 0; line < vectors * kBytes; line += 64) prefetch(factors_of(later), line);
      prefetch(d.features + d.x.indices[later], 0);
      const float value = d.x.values[at];
      linear += d.features[d.x.indices[at]].weight * value;
      squares += value * value;
      for (int k = 0; k < vectors; ++k)
        add_feature<F32>(factors_of(at)[k] * value, sum[k], pairs[k]);
    }
    F32 norm = sum[0] * sum[0];
    for (int k = 1; k < vectors; ++k) pairs[0] += pairs[k], norm += sum[k] * sum[k];
    score = linear + sum_lanes<float>(pairs[0]);
    sum_squares = sum_lanes<float>(norm);
  }

  // About how far the score moves for a unit step along its own gradient.
  float leverage() const { return squares * (1 + sum_squares); }

  template <bool Adaptive>
  __attribute__((always_inline)) void step(float slope, float weight, float rate) const {
    const float weight_penalty = weight * d.weight_penalty,
                factor_penalty = weight * d.factor_penalty;
    for (ptrdiff_t at = begin; at < end; ++at) {
      Feature& feature = d.features[d.x.indices[at]];
      const float value = d.x.values[at], push = slope * value;
      float weight_rate = rate, factor_rate = rate;
      if (Adaptive) {  // a feature's factors share one accumulator, which halves the memory traffic
        weight_rate /= __builtin_sqrtf(feature.weight_squares += push * push);
        factor_rate /=
            __builtin_sqrtf(feature.factor_squares += push * push * sum_squares / d.padded_rank);
      }
      const auto kept = [&](float penalty) { return greater(1 - penalty * feature.share, 0.5f); };
      feature.weight = feature.weight * kept(weight_rate * weight_penalty) - weight_rate * push;
      // The gradient is push * (sum - value * factors).
      const float move = factor_rate * push,
                  keep = kept(factor_rate * factor_penalty) + move * value;
      F32* factors = factors_of(at);
      for (int k = 0; k < vectors; ++k) factors[k] = factors[k] * keep - sum[k] * move;
    }
  }
};

template <int N, bool Adaptive>
void descend_with(const Descent d, ptrdiff_t first, ptrdiff_t last) {
  const ptrdiff_t ahead = d.padded_rank > 32 ? 2 : 4;
  const float curvature = d.loss == Loss::kSquared ? 1 : 0.25f;
  Feature bias = d.features[d.x.columns];
  for (ptrdiff_t i = first; i < last; ++i) {
    const ptrdiff_t row = d.order[i], later = lesser(i + ahead, d.count - 1);
    const ptrdiff_t far = d.order[lesser(i + 8 * ahead, d.count - 1)];
    prefetch_entries(d.x, d.x.starts[far], d.x.starts[far + 1]);
    prefetch(d.targets, far * sizeof(float));
    prefetch(d.row_weights, far * sizeof(float));
    prefetch(d.x.starts, d.order[lesser(i + 16 * ahead, d.count - 1)] * sizeof(int32_t));
    const Example<N> example(d, row, d.order[later]);
    const float weight = d.row_weights[row];
    // No step may carry the score past its target: that is how plain descent diverges.
    const auto safe_rate = [&](float leverage) {
      return lesser(d.rate, 1 / (weight * curvature * leverage));
    };
    if (d.against) {
      // The other row is anywhere: its start is fetched first, then its entries, then its features.
      prefetch(d.x.starts + d.against[lesser(i + 4 * ahead, d.count - 1)], 0);
      const ptrdiff_t start = d.x.starts[d.against[lesser(i + 2 * ahead, d.count - 1)]];
      for (int line = 0; line <= 32; line += 32) {
        prefetch(d.x.indices + start, line), prefetch(d.x.values + start, line);
      }
      const Example<N> other(d, d.against[i], d.against[later]);
      const float slope = weight * slope_of(d.loss, example.score - other.score, 1);
      const float rate = safe_rate(example.leverage() + other.leverage() + 1);
      example.template step<Adaptive>(slope, weight, rate);
      other.template step<Adaptive>(-slope, weight, rate);
    } else {
      const float slope = weight * slope_of(d.loss, example.score + bias.weight, d.targets[row]);
      const float rate = safe_rate(example.leverage() + 1);
      example.template step<Adaptive>(slope, weight, rate);
      // Every row moves the bias, so its steps always shrink.
      bias.weight -= rate * slope / __builtin_sqrtf(bias.weight_squares += slope * slope);
    }
  }
  d.features[d.x.columns] = bias;
}

template <int N>
SALFAST_INLINE void descend_in(const Descent& d, ptrdiff_t first, ptrdiff_t last) {
  d.adaptive ? descend_with<N, true>(d, first, last) : descend_with<N, false>(d, first, last);
}

void descend(const Descent& d, ptrdiff_t first, ptrdiff_t last) {
  switch (d.padded_rank / kLanes<float>) {
    case 1:
      return descend_in<1>(d, first, last);
    case 2:
      return descend_in<2>(d, first, last);
    case 4:
      return descend_in<4>(d, first, last);
    case 8:
      return descend_in<8>(d, first, last);
    default:
      return descend_in<0>(d, first, last);
  }
}

// The feature's rows are visited twice, not twice for each factor: all that its coordinates need is
// gathered into contiguous scratch first.
void sweep(const Sweep& s, ptrdiff_t feature) {
  const ptrdiff_t begin = s.by_column.starts[feature],
                  count = s.by_column.starts[feature + 1] - begin;
  const ptrdiff_t final = s.by_column.starts[s.by_column.rows] - 1, width = s.rank + 2;
  const ptrdiff_t padded = (count + 7) / 8 * 8, stride = padded | 8;  // an odd number of lines
  const int32_t* rows = s.by_column.indices + begin;
  const double* values = s.by_column.values + begin;
  double *own = s.parameters + feature * (s.rank + 1), moves[kMostRank + 1];
  double *residuals = s.scratch, *weights = residuals + stride, *slopes = weights + stride;

  for (ptrdiff_t k = 0; padded && k < s.rank + 3; ++k) {
    for (int i = 0; i < 8; ++i) s.scratch[k * stride + padded - 8 + i] = 0;
  }
  for (ptrdiff_t i = 0; i < count; ++i) {
    const double* coming = s.state + s.by_column.indices[lesser(begin + i + 16, final)] * width;
    for (ptrdiff_t line = 0; line < width * 8 + 56; line += 64) prefetch(coming, line);
    const double *state = s.state + rows[i] * width, x = values[i];
    residuals[i] = state[0], weights[i] = state[1], slopes[i] = x;
    for (int f = 1; f <= s.rank; ++f) slopes[f * stride + i] = x * (state[1 + f] - x * own[f]);
  }
  for (int f = 0; f <= s.rank; ++f, slopes += stride) {
    F64 curvatures{}, pulls{};
    for (ptrdiff_t i = 0; i < padded; i += kLanes<double>) {
      const F64 slope = load<F64>(slopes + i), weighted = slope * load<F64>(weights + i);
      curvatures += weighted * slope;
      pulls += weighted * load<F64>(residuals + i);
    }
    const double precision = sum_lanes<double>(curvatures) + s.penalties[f];
    double move = (sum_lanes<double>(pulls) - s.penalties[f] * own[f]) / precision;
    if (s.noise) move += s.noise[feature * (s.rank + 1) + f] / __builtin_sqrt(precision);
    own[f] += moves[f] = move;
    for (ptrdiff_t i = 0; i < padded; i += kLanes<double>) {
      store(residuals + i, load<F64>(residuals + i) - load<F64>(slopes + i) * move);
    }
  }
  for (ptrdiff_t i = 0; i < count; ++i) {
    double* __restrict state = s.state + rows[i] * width, x = values[i];
    state[0] = residuals[i];
    for (int f = 1; f <= s.rank; ++f) state[1 + f] += x * moves[f];
  }
}

template <class T>
constexpr ScoreLoops<T> kLoops = {score<T, int32_t>, score<T, int64_t>, next_block<T>,
                                  contenders<T>};

}  // namespace

const FmLoops fm_loops = {kLoops<float>, kLoops<double>, descend, sweep};

}  // namespace salfast::SALFAST_LEVEL
