// Scratch memory for vector loops.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace salfast {

// Aligned for the widest vector, and not initialised.
template <class T>
class Buffer {
 public:
  // Room for `count` elements. Growing loses the contents.
  T* reserve(size_t count) {
    if (count > size_) {
      data_.reset(static_cast<T*>(::operator new(count * sizeof(T), kAlignment)));
      size_ = count;
    }
    return data_.get();
  }
  T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };
  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
};

}  // namespace salfast
