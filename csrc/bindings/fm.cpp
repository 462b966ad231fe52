#include "drivers/fm.hpp"

#include "bindings/arguments.hpp"

namespace salfast {
namespace {

ptrdiff_t size_of(py::handle array, int axis = 0) {
  return py::reinterpret_borrow<py::array>(array).shape(axis);
}

template <class T>
bool holds(py::handle value) {
  return py::isinstance<py::array_t<T, 0>>(value);
}

// From a tuple of scipy's indptr, indices and data. The indices are not checked.
template <class T, class I>
Sparse<T, I> sparse(const py::tuple& parts, ptrdiff_t columns) {
  Sparse<T, I> x{dense<const I>("X.indptr", parts[0], {-1}),
                 dense<const I>("X.indices", parts[1], {-1}),
                 dense<const T>("X.data", parts[2], {-1}), size_of(parts[0]) - 1, columns};
  if (x.rows < 0 || x.starts[0] != 0 || !std::is_sorted(x.starts, x.starts + x.rows + 1) ||
      x.starts[x.rows] > std::min(size_of(parts[1]), size_of(parts[2]))) {
    throw py::value_error(
        "X.indptr: expected offsets that rise from 0 to within X.indices and X.data");
  }
  return x;
}

void check_indices(const char* name, const int32_t* indices, ptrdiff_t count, ptrdiff_t limit) {
  uint32_t most = 0;
  for (ptrdiff_t i = 0; i < count; ++i) most = std::max<uint32_t>(most, indices[i]);
  if (count && most >= limit)
    refuse(name, "indices below " + std::to_string(limit), py::int_(int32_t(most)));
}

// A matrix for training: its indices are checked once, and it is copied so that they stay so.
template <class T>
class Checked {
 public:
  Checked(const py::tuple& parts, py::handle columns)
      : x_(sparse<T, int32_t>(parts, integer("columns", columns, 0, INT32_MAX))), keep_(parts) {
    starts_.assign(x_.starts, x_.starts + x_.rows + 1);
    indices_.assign(x_.indices, x_.indices + starts_.back());
    check_indices("X.indices", indices_.data(), indices_.size(), x_.columns);
  }
  Sparse<T, int32_t> view() const {
    return {starts_.data(), indices_.data(), x_.values, x_.rows, x_.columns};
  }

 private:
  Sparse<T, int32_t> x_;
  py::tuple keep_;
  std::vector<int32_t> starts_, indices_;
};

template <class T, class I>
py::array score_as(const py::tuple& parts, double bias, py::handle w, py::handle V, py::handle sums,
                   py::handle threads) {
  const T* weights = dense<const T>("w", w, {-1});
  const T* factors = dense<const T>("V", V, {size_of(w), -1});
  const Machine<T> machine{T(bias), weights, factors, size_of(V, 1)};
  const auto x = sparse<T, I>(parts, size_of(w));
  T* sums_out = sums.is_none() ? nullptr : dense<T>("sums", sums, {x.rows, machine.rank});
  py::array_t<T> scores(x.rows);
  T* out = scores.mutable_data();
  run_kernel(threads, [&](Execution run) { fm_score(x, machine, run, out, sums_out); });
  return scores;
}

py::array score(const py::tuple& parts, double bias, py::handle w, py::handle V, py::handle sums,
                py::handle threads) {
  const bool narrow = holds<int32_t>(parts[0]);
  const auto call = holds<float>(V)
                        ? (narrow ? score_as<float, int32_t> : score_as<float, int64_t>)
                        : (narrow ? score_as<double, int32_t> : score_as<double, int64_t>);
  return call(parts, bias, w, V, sums, threads);
}

template <class T>
py::tuple rank_as(py::handle contexts, py::handle blocks, py::handle candidates, py::handle best,
                  py::handle threads) {
  const T* sums = dense<const T>("contexts", contexts, {-1, -1});
  const ptrdiff_t rows = size_of(contexts), rank = size_of(contexts, 1);
  if (rows > INT32_MAX) refuse_shape("contexts", "with under 2**31 rows", contexts);
  const ptrdiff_t count = integer("candidates", candidates, 1, INT32_MAX - kCandidateBlock),
                  k = integer("k", best, 1, count);
  const T* panel =
      dense<const T>("blocks", blocks,
                     {(count + kCandidateBlock - 1) / kCandidateBlock, rank + 1, kCandidateBlock});
  NearestSink sink(rows, k, false);
  py::array_t<int64_t> indices({rows, k});
  py::array_t<double> negated({rows, k});
  run_kernel(threads, [&](Execution run) { fm_rank(sums, rows, panel, count, rank, run, sink); });
  sink.finish(indices.mutable_data(), negated.mutable_data());
  return py::make_tuple(indices, negated);
}

void descend(const Checked<float>& matrix, py::handle targets, py::handle row_weights,
             py::handle order, py::handle against, py::handle features, py::handle factors,
             bool logistic, bool adaptive, float rate, float weight_penalty, float factor_penalty) {
  Descent d{};
  d.x = matrix.view();
  d.targets = dense<const float>("targets", targets, {d.x.rows});
  d.row_weights = dense<const float>("weights", row_weights, {d.x.rows});
  d.order = dense<const int32_t>("order", order, {-1});
  d.count = size_of(order);
  check_indices("order", d.order, d.count, d.x.rows);
  if (!against.is_none()) {
    d.against = dense<const int32_t>("against", against, {d.count});
    check_indices("against", d.against, d.count, d.x.rows);
  }
  d.features = reinterpret_cast<Feature*>(dense<float>("features", features, {d.x.columns + 1, 4}));
  d.factors = dense<float>("factors", factors, {d.x.columns, -1});
  d.padded_rank = integer("rank", py::int_(size_of(factors, 1)), 1, kMostRank);
  if (d.padded_rank % kFactorPadding || reinterpret_cast<uintptr_t>(d.factors) % 64) {
    throw py::value_error("factors: expected rows of whole, aligned cache lines");
  }
  d.loss = logistic ? Loss::kLogistic : Loss::kSquared;
  d.adaptive = adaptive, d.rate = rate, d.weight_penalty = weight_penalty,
  d.factor_penalty = factor_penalty;
  run_kernel(py::int_(1), [&](Execution run) { fm_descend(d, run); });
}

void sweep(const Checked<double>& by_column, py::handle state, py::handle parameters,
           py::handle penalties, py::handle noise) {
  Sweep s{};
  s.by_column = by_column.view();
  s.penalties = dense<const double>("penalties", penalties, {-1});
  s.rank = integer("rank", py::int_(size_of(penalties) - 1), 0, kMostRank);
  s.state = dense<double>("state", state, {s.by_column.columns, s.rank + 2});
  s.parameters = dense<double>("parameters", parameters, {s.by_column.rows, s.rank + 1});
  if (!noise.is_none())
    s.noise = dense<const double>("noise", noise, {s.by_column.rows, s.rank + 1});
  run_kernel(py::int_(1), [&](Execution run) { fm_sweep(s, run); });
}

}  // namespace

void bind_fm(py::module_& module) {
  module.attr("CANDIDATE_BLOCK") = kCandidateBlock;
  module.attr("FACTOR_PADDING") = kFactorPadding;
  module.attr("MOST_RANK") = kMostRank;
  module.def("fm_score", score);
  module.def("fm_rank", [](py::handle contexts, py::handle blocks, py::handle candidates,
                           py::handle k, py::handle threads) {
    return (holds<float>(blocks) ? rank_as<float> : rank_as<double>)(contexts, blocks, candidates,
                                                                     k, threads);
  });
  py::class_<Checked<float>>(module, "FmRows")
      .def(py::init<py::tuple, py::handle>())
      .def("descend", descend);
  py::class_<Checked<double>>(module, "FmColumns")
      .def(py::init<py::tuple, py::handle>())
      .def("sweep", sweep);
}

}  // namespace salfast
