// The thread pool that every kernel shares.
#pragma once

#include <cstddef>
#include <functional>

namespace salfast {

// How one call of a kernel may run.
struct Execution {
  int threads = 1;
  // Called on the calling thread a few times a second. It stops the kernel by throwing.
  void (*poll)() = nullptr;

  // No more threads than can each have `grain` of `work`: waking one takes tens of microseconds.
  Execution limited_to(size_t work, size_t grain) const {
    const size_t useful = work / grain;
    return {useful >= size_t(threads) ? threads : useful ? int(useful) : 1, poll};
  }
};

// Calls body(task, slot) for every task in [0, tasks). No two calls that overlap in time have the
// same slot, which is below run.threads: use it to pick scratch space. A task that can take
// over 0.1 s must call checkpoint(). The first exception is rethrown here, once all
// threads have left. Safe from several threads at once, and in a forked child.
void parallel_for(size_t tasks, Execution run, const std::function<void(size_t, int)>& body);

// Throws if the parallel_for that is running this task has been stopped. It costs a clock reading.
void checkpoint();

}  // namespace salfast
