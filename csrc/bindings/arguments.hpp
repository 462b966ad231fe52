// Argument checks and the hand-over of the GIL, for every binding.
//
// A message names the argument, what was expected and what came. A wrong kind of thing is a
// TypeError, and a wrong value or shape a ValueError.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <array>
#include <string>

#include "runtime/pool.hpp"

namespace salfast {

namespace py = pybind11;

template <class Error = py::value_error>
[[noreturn]] void refuse(const char* name, const std::string& expected, py::handle got) {
  throw Error(std::string(name) + ": expected " + expected + ", got " +
              std::string(py::repr(got)).substr(0, 80));
}

// An array of exactly T, with any strides. Nothing is converted or copied.
template <class T>
py::array array_of(const char* name, py::handle value) {
  const bool is_array = py::isinstance<py::array>(value);
  if (!is_array || !py::isinstance<py::array_t<T, 0>>(value)) {
    refuse<py::type_error>(
        name, "an array of " + std::string(py::str(py::dtype::of<T>())),
        is_array ? py::object(value.attr("dtype")) : py::object(py::type::of(value)));
  }
  return py::reinterpret_borrow<py::array>(value);
}

[[noreturn]] inline void refuse_shape(const char* name, const std::string& shape,
                                      py::handle array) {
  refuse(name, "shape " + shape, array.attr("shape"));
}

// The data of an aligned, C-contiguous array of exactly T and this shape, in which -1 is any size.
// Unless T is const, the array must be writable.
template <class T>
T* dense(const char* name, py::handle value, std::initializer_list<ptrdiff_t> shape) {
  const py::array array = array_of<std::remove_const_t<T>>(name, value);
  bool fits = array.ndim() == py::ssize_t(shape.size());
  for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
    fits = shape.begin()[axis] < 0 || shape.begin()[axis] == array.shape(axis);
  }
  if (!fits) {
    std::string text;
    for (const ptrdiff_t size : shape) text += (size < 0 ? "any" : std::to_string(size)) + ", ";
    refuse_shape(name, "(" + text.substr(0, text.size() - (shape.size() > 1 ? 2 : 1)) + ")", array);
  }
  const int needed = py::array::c_style | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  if ((array.flags() & needed) != needed || !(std::is_const_v<T> || array.writeable())) {
    throw py::value_error(std::string(name) + ": expected an aligned, C-contiguous" +
                          (std::is_const_v<T> ? "" : ", writable") + " array");
  }
  return static_cast<T*>(const_cast<void*>(array.data()));
}

inline ptrdiff_t integer(const char* name, py::handle value, ptrdiff_t low, ptrdiff_t high) {
  if (!PyIndex_Check(value.ptr()) || PyBool_Check(value.ptr())) {
    refuse<py::type_error>(name, "an integer", value);
  }
  const ptrdiff_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);  // saturates
  if (number == -1 && PyErr_Occurred()) throw py::error_already_set();
  if (number < low || number > high) {
    refuse(name, "an integer from " + std::to_string(low) + " to " + std::to_string(high), value);
  }
  return number;
}

template <class T, size_t N>
std::array<T, N> integers(const char* name, py::handle value, ptrdiff_t low, ptrdiff_t high) {
  const std::string expected = std::to_string(N) + " integers";
  if (!py::isinstance<py::sequence>(value)) refuse<py::type_error>(name, expected, value);
  if (py::len(value) != N) refuse(name, expected, value);
  std::array<T, N> numbers;
  for (size_t i = 0; i < N; ++i) {
    numbers[i] = T(integer(name, py::object(value[py::int_(i)]), low, high));
  }
  return numbers;
}

// Calls kernel(execution) without the GIL. Ctrl-C stops it.
template <class Kernel>
auto run_kernel(py::handle threads, Kernel kernel) {
  const Execution run{int(integer("threads", threads, 1, 4096)), [] {
                        const py::gil_scoped_acquire gil;
                        if (PyErr_CheckSignals()) throw py::error_already_set();
                      }};
  const py::gil_scoped_release released;
  return kernel(run);
}

}  // namespace salfast
