// From Python's lists of arrays to checked copies.
#pragma once

#include <cmath>
#include <limits>

#include "bindings/arguments.hpp"
#include "drivers/distances.hpp"

namespace salfast {

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast |
                                 py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

// Names one sequence of an argument, or the argument if it is the only one.
struct Place {
  const char* name;
  ptrdiff_t index;

  template <class Error = py::value_error>
  [[noreturn]] void refuse(const std::string& expected, py::handle got) const {
    const std::string label = name + (name[1] ? "[" + std::to_string(index) + "]" : "");
    salfast::refuse<Error>(label.c_str(), expected, got);
  }
};

// Calls add(array of T, place) for each sequence, once its kind and length are checked.
template <class T, class Add>
void each_sequence(const char* name, py::handle sequences, int most_axes, bool allow_empty,
                   Add add) {
  Place place{name, 0};
  for (const py::handle item : sequences) {
    const py::array array = py::array::ensure(item);
    if (!array) place.refuse("a sequence whose points all have one shape", item);
    const char kind = array.dtype().kind();
    const bool fits =
        kind == 'i' || kind == 'u' || (!std::is_integral_v<T> && (kind == 'f' || kind == 'b'));
    if (!fits && array.size()) {
      place.refuse<py::type_error>(
          std::is_integral_v<T> ? "integer indices into the cost table" : "real numbers",
          array.dtype());
    }
    if (array.ndim() < 1 || array.ndim() > most_axes) {
      place.refuse(most_axes == 1 ? "a sequence of shape (length,)"
                                  : "a sequence of shape (length,) or (length, dims)",
                   array.attr("shape"));
    }
    if (array.shape(0) > kMostPoints || (!array.size() && !allow_empty)) {
      place.refuse("from 1 to " + std::to_string(kMostPoints) + " points",
                   array.size() ? py::object(array.attr("shape")) : py::str("an empty sequence"));
    }
    add(Dense<T>(array), place);
    if (++place.index == INT32_MAX) refuse(name, "under 2**31 sequences", py::int_(place.index));
  }
}

// `dims` is 0 until a sequence has fixed it.
template <class T>
Sequences<T> numbers(const char* name, py::handle sequences, int& dims) {
  // Squares and their sums must stay finite.
  constexpr double kLargest = sizeof(T) == 4 ? 1e13 : 1e140;
  Sequences<T> all;
  each_sequence<double>(name, sequences, 2, false, [&](const Dense<double>& array, Place place) {
    const ptrdiff_t own = array.ndim() == 2 ? array.shape(1) : 1;
    if (own > 1 << 16 || (dims && own != dims)) {
      place.refuse(dims ? "points of " + std::to_string(dims) + " dimensions, as before"
                        : "at most 65536 dimensions",
                   py::int_(own));
    }
    all.dims = dims = own;
    const double *first = array.data(), *last = first + array.size();
    const double* bad =
        std::find_if(first, last, [](double v) { return !(std::abs(v) <= kLargest); });
    if (bad != last)
      place.refuse(sizeof(T) == 4 ? "finite numbers within ±1e13 for float32"
                                  : "finite numbers within ±1e140",
                   py::float_(*bad));
    all.add(first, last);
  });
  return all;
}

inline Symbols symbols(const char* name, py::handle sequences, ptrdiff_t side, bool allow_empty) {
  Symbols all;
  each_sequence<int64_t>(
      name, sequences, 1, allow_empty, [&](const Dense<int64_t>& array, Place place) {
        const int64_t *first = array.data(), *last = first + array.size();
        const int64_t* bad =
            std::find_if(first, last, [&](int64_t v) { return v < 0 || v >= side; });
        if (bad != last)
          place.refuse("indices into the cost table, from 0 to " + std::to_string(side - 1),
                       py::int_(*bad));
        all.add(first, last);
      });
  return all;
}

inline Timelines timelines(const char* paths_name, py::handle paths, const char* dwells_name,
                           py::handle dwells, py::handle starts, ptrdiff_t side) {
  Timelines all{symbols(paths_name, paths, side, false), {}, {}};
  const ptrdiff_t count = all.paths.size();
  const Dense<double> times(array_of<double>("starts", starts));
  if (times.ndim() != 1 || times.size() != count)
    refuse_shape("starts", "(" + std::to_string(count) + ",)", times);
  ptrdiff_t seen = 0;
  each_sequence<double>(dwells_name, dwells, 1, true, [&](const Dense<double>& array, Place place) {
    if (++seen > count) return;
    const ptrdiff_t length = all.paths.length(place.index);
    if (array.size() != length)
      place.refuse("one dwell for each of the path's " + std::to_string(length) + " pages",
                   py::int_(array.size()));
    const double start = times.data()[place.index];
    if (!(start >= 0 && start <= 1e20))
      refuse("starts", "finite times, within 1e20 of each other", py::float_(start));
    double end = start;
    for (const double* dwell = array.data(); dwell != array.data() + length; ++dwell) {
      if (!(*dwell >= 0 && *dwell <= 1e20))
        place.refuse("times from 0 to 1e20", py::float_(*dwell));
      all.dwells.push_back(*dwell);
      end += *dwell;
    }
    if (end == start) place.refuse("a total duration above zero", py::int_(0));
    all.starts.push_back(start + 0.0);  // not -0
  });
  if (seen != count)
    refuse(dwells_name, "one sequence for each of the " + std::to_string(count) + " paths",
           py::int_(seen));
  return all;
}

}  // namespace salfast
