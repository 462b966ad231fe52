// A request is checked and copied into a Distances object, which then runs once into some output.
#include <functional>

#include "bindings/sequences.hpp"

namespace salfast {
namespace {

struct Distances {
  ptrdiff_t rows, columns;
  bool within;
  py::object keep;  // what `compute` points into
  std::function<void(Execution, Sink&)> compute;

  void run(py::handle threads, Sink& sink) {
    const auto once = std::exchange(compute, nullptr);
    if (!once) throw py::value_error("these distances have been computed already");
    run_kernel(threads, [&](Execution execution) {
      if (rows && columns) once(execution, sink);
    });
  }

  template <class T>
  void fill_as(py::handle out, py::handle threads) {
    const bool condensed = within && array_of<T>("out", out).ndim() == 1;
    T* data = condensed ? dense<T>("out", out, {rows * (rows - 1) / 2})
                        : dense<T>("out", out, {rows, columns});
    MatrixSink<T> sink(data, columns, condensed);
    run(threads, sink);
  }

  void fill(py::handle out, py::handle threads) {
    py::isinstance<py::array_t<float, 0>>(out) ? fill_as<float>(out, threads)
                                               : fill_as<double>(out, threads);
  }

  py::tuple nearest(py::handle count, py::handle threads) {
    const ptrdiff_t k = integer("k", count, 1, columns - within);
    NearestSink sink(rows, k, within);
    py::array_t<int64_t> indices({rows, k});
    py::array_t<double> distances({rows, k});
    run(threads, sink);
    sink.finish(indices.mutable_data(), distances.mutable_data());
    return py::make_tuple(indices, distances);
  }
};

template <class S>
const S* pointer(const std::optional<S>& maybe) {
  return maybe ? &*maybe : nullptr;
}

// compute(xs, ys, execution, sink) is called once, and may consume both.
template <class S, class Compute>
Distances request(S xs, std::optional<S> ys, py::object keep, Compute compute) {
  return {xs.size(), (ys ? *ys : xs).size(), !ys, keep,
          [xs = std::move(xs), ys = std::move(ys), compute](Execution run, Sink& sink) mutable {
            compute(xs, ys, run, sink);
          }};
}

template <class T, class Compute>
Distances numeric_request(py::handle xs, py::handle ys, py::object keep, Compute compute) {
  int dims = 0;
  auto x = numbers<T>("xs", xs, dims);
  auto y = ys.is_none() ? std::nullopt : std::optional(numbers<T>("ys", ys, dims));
  return request(std::move(x), std::move(y), keep, compute);
}

ptrdiff_t radius_of(py::handle window) {
  return window.is_none() ? kMostPoints * 2
                          : std::min(integer("window", window, 0, PTRDIFF_MAX), kMostPoints * 2);
}

Cost named_cost(const std::string& name) {
  if (name == "euclidean") return Cost::kEuclidean;
  if (name == "sqeuclidean") return Cost::kSquared;
  refuse("cost", "'euclidean', 'sqeuclidean' or a square table", py::str(name));
}

struct TableArgument : Table {
  Dense<double> array;

  explicit TableArgument(py::handle cost) : array(array_of<double>("cost", cost)) {
    if (array.ndim() != 2 || array.shape(0) != array.shape(1) || !array.size()) {
      refuse_shape("cost", "(symbols, symbols)", array);
    }
    costs = array.data();
    side = array.shape(0);
  }
};

Distances between(Rule rule, py::handle xs, py::handle ys, py::handle cost, py::handle window,
                  double indel, bool single) {
  if (!(indel >= 0 && indel <= Table::kLargest))
    refuse("indel", "a number from 0 to 1e30", py::float_(indel));
  Measure measure{rule, Cost::kTable, radius_of(window), indel};
  if (py::isinstance<py::str>(cost) && rule != Rule::kEdit) {
    measure.cost = named_cost(cost.cast<std::string>());
    const auto compute = [measure](auto& x, auto& y, Execution run, Sink& sink) {
      numeric_distances(x, pointer(y), measure, run, sink);
    };
    return single ? numeric_request<float>(xs, ys, {}, compute)
                  : numeric_request<double>(xs, ys, {}, compute);
  }
  const TableArgument table(cost);
  const bool allow_empty = rule == Rule::kEdit;
  Symbols x = symbols("xs", xs, table.side, allow_empty);
  auto y = ys.is_none() ? std::nullopt : std::optional(symbols("ys", ys, table.side, allow_empty));
  return request(
      std::move(x), std::move(y), table.array,
      [table = Table(table), measure, single](auto& x, auto& y, Execution run, Sink& sink) {
        table_distances(std::move(x), std::move(y), table, measure, single, run, sink);
      });
}

Distances delta(py::handle paths, py::handle dwells, py::handle starts, py::handle other_paths,
                py::handle other_dwells, py::handle other_starts, py::handle cost) {
  const TableArgument table(cost);
  Timelines x = timelines("paths", paths, "dwells", dwells, starts, table.side);
  std::optional<Timelines> y;
  if (!other_paths.is_none())
    y = timelines("other_paths", other_paths, "other_dwells", other_dwells, other_starts,
                  table.side);
  return request(std::move(x), std::move(y), table.array,
                 [table = Table(table)](auto& x, auto& y, Execution run, Sink& sink) {
                   delta_distances(std::move(x), std::move(y), table, run, sink);
                 });
}

// `compiled` is a Numba cfunc with the signature of PairFunction.
Distances by_function(py::handle xs, py::handle ys, py::object compiled, py::handle window) {
  const auto function = reinterpret_cast<PairFunction>(compiled.attr("address").cast<uintptr_t>());
  return numeric_request<double>(
      xs, ys, compiled,
      [function, radius = radius_of(window)](auto& x, auto& y, Execution run, Sink& sink) {
        function_distances(x, pointer(y), function, radius, run, sink);
      });
}

py::tuple dtw_path(py::handle x, py::handle y, py::handle cost, py::handle window) {
  const ptrdiff_t radius = radius_of(window);
  Path path;
  if (py::isinstance<py::str>(cost)) {
    const Measure measure{Rule::kWarp, named_cost(cost.cast<std::string>()), radius, 0};
    int dims = 0;
    const auto a = numbers<double>("x", py::make_tuple(x), dims),
               b = numbers<double>("y", py::make_tuple(y), dims);
    path = run_kernel(py::int_(1), [&](Execution run) { return numeric_path(a, b, measure, run); });
  } else {
    const TableArgument table(cost);
    const auto a = symbols("x", py::make_tuple(x), table.side, false),
               b = symbols("y", py::make_tuple(y), table.side, false);
    path = run_kernel(py::int_(1),
                      [&](Execution run) { return table_path(a, b, table, radius, run); });
  }
  const std::vector<py::ssize_t> shape{py::ssize_t(path.steps.size()), 2};
  return py::make_tuple(path.distance, py::array_t<int64_t>(shape, path.steps[0].data()));
}

template <class E>
py::array_t<E> copy_of(const std::vector<E>& values) {
  return py::array_t<E>(values.size(), values.data());
}

template <class E>
py::tuple packed(const Sequences<E>& all) {
  return py::make_tuple(copy_of(all.values), copy_of(all.offsets), all.dims);
}

// The same checks for a request that goes to a GPU, with the checked copies as arrays.
void bind_packing(py::module_& module) {
  module.def("pack_numbers", [](const char* name, py::handle xs, int dims, bool single) {
    return single ? packed(numbers<float>(name, xs, dims))
                  : packed(numbers<double>(name, xs, dims));
  });
  module.def("pack_symbols", [](const char* name, py::handle xs, ptrdiff_t side, bool allow_empty) {
    return packed(symbols(name, xs, side, allow_empty));
  });
  module.def("pack_timelines", [](const char* name, py::handle paths, const char* dwells_name,
                                  py::handle dwells, py::handle starts, ptrdiff_t side) {
    const Timelines all = timelines(name, paths, dwells_name, dwells, starts, side);
    return py::make_tuple(packed(all.paths), copy_of(all.dwells));
  });
  module.def("describe_costs",
             [](py::handle cost, py::handle x_used, py::handle y_used, py::handle threads) {
               const TableArgument table(cost);
               const auto used = [&](py::handle list) {
                 return symbols("used", py::make_tuple(list), table.side, true);
               };
               Symbols x = used(x_used), y = y_used.is_none() ? Symbols{} : used(y_used);
               Symbols* others = y_used.is_none() ? nullptr : &y;
               const UsedTable found = run_kernel(
                   threads, [&](Execution run) { return UsedTable(table, x, others, run); });
               return py::make_tuple(found.symmetric, found.whole, found.largest);
             });
  module.def("check_integer", integer);
}

}  // namespace

void bind_distances(py::module_& module) {
  bind_packing(module);
  py::class_<Distances>(module, "Distances")
      .def_readonly("rows", &Distances::rows)
      .def_readonly("columns", &Distances::columns)
      .def_readonly("within", &Distances::within)
      .def("fill", &Distances::fill)
      .def("nearest", &Distances::nearest);
  module.def("dtw",
             [](py::handle xs, py::handle ys, py::handle cost, py::handle window, bool single) {
               return between(Rule::kWarp, xs, ys, cost, window, 0, single);
             });
  module.def("edit", [](py::handle xs, py::handle ys, py::handle cost, double indel, bool single) {
    return between(Rule::kEdit, xs, ys, cost, py::none(), indel, single);
  });
  module.def("hausdorff", [](py::handle xs, py::handle ys, py::handle cost, bool single) {
    return between(Rule::kHausdorff, xs, ys, cost, py::none(), 0, single);
  });
  module.def("delta", delta);
  module.def("dtw_by_function", by_function);
  module.def("dtw_path", dtw_path);
}

}  // namespace salfast
