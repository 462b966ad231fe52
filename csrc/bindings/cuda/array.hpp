// An array on a GPU, as its __cuda_array_interface__ describes it.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <string>
#include <vector>

#include "cuda/jobs.hpp"

namespace salfast::cuda {

namespace py = pybind11;

// salfast/kernels/gpu has checked what users gave it, so a failure here is its own mistake.
inline void require(bool holds, const char* what) {
  if (!holds) throw py::value_error(std::string("salfast._cuda: expected ") + what);
}

class Array {
 public:
  std::vector<int64_t> shape;
  int64_t size = 1;

  explicit Array(py::handle array) {
    const py::dict interface = array.attr("__cuda_array_interface__");
    shape = interface["shape"].cast<std::vector<int64_t>>();
    type_ = interface["typestr"].cast<std::string>().substr(1);
    data_ = reinterpret_cast<void*>(py::tuple(interface["data"])[0].cast<uintptr_t>());
    strides_.resize(shape.size());
    for (size_t axis = shape.size(); axis--; size *= shape[axis]) strides_[axis] = size * bytes();
    dense_ = interface["strides"].is_none();
    if (!dense_) strides_ = interface["strides"].cast<std::vector<int64_t>>();
  }

  int bytes() const { return type_.back() - '0'; }
  bool is(const std::string& type) const { return type_ == type; }

  // `type` is as in NumPy, such as "f4".
  template <class T = void>
  T* dense(const std::string& type, int64_t least) const {
    require(is(type), "another type of array");
    require(dense_ || !size, "a C-contiguous array");
    require(size >= least, "a larger array");
    return static_cast<T*>(data_);
  }

  // From (n, h, w) or (n, h, w, channels).
  Stack stack(int channels = 0) const {
    require(is("u1") && shape.size() == (channels ? 4 : 3) && (!channels || shape[3] == channels),
            "a stack of pictures");
    return {static_cast<uint8_t*>(data_),
            shape[0],
            shape[1],
            shape[2],
            strides_[0],
            strides_[1],
            strides_[2],
            channels ? strides_[3] : 0};
  }

 private:
  std::string type_;
  std::vector<int64_t> strides_;
  void* data_;
  bool dense_;
};

}  // namespace salfast::cuda
