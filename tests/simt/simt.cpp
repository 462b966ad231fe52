// The fibers behind simt.hpp. ucontext only starts them, since its switches are system calls.
#include "simt.hpp"

#include <ucontext.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace simt {
namespace {

constexpr int kWarp = 32, kStackBytes = 1 << 16;

enum State { kAtWarp, kAtBlock, kDone };

struct Fiber {
  void* context[5];
  State state = kDone;
  int line = 0;
};

void* scheduler[5];
std::vector<Fiber> fibers;
const std::function<void()>* body;
uint64_t arriving[kWarp], arrived[kWarp];

// Calls go through these pointers, so that the compiler assumes nothing of what they clobber.
int (*volatile enter)(const ucontext_t*) = setcontext;
void (*volatile jump)(void**) = [](void** to) { __builtin_longjmp(to, 1); };
void (*volatile pass)(void**, void**) = [](void** from, void** to) {
  if (!__builtin_setjmp(from)) jump(to);
};

void wait(State state, int line) {
  Fiber& own = fibers[threadIdx.x];
  own.state = state, own.line = line;
  pass(own.context, scheduler);
}

void live() {
  for (;;) {
    wait(kDone, 0);
    (*body)();
  }
}

void (*volatile start_fiber)() = [] {
  static std::vector<std::unique_ptr<char[]>> stacks;
  ucontext_t context;
  getcontext(&context);
  // The odd size spreads the stacks over the cache sets.
  const size_t size = kStackBytes + 320 * threadIdx.x;
  context.uc_stack = {stacks.emplace_back(new char[size]).get(), 0, size};
  makecontext(&context, live, 0);
  if (!__builtin_setjmp(scheduler)) enter(&context);
};

// Whether the fibers wait in this state, which must then hold for all of them and at one line.
bool all_wait(State state, const Fiber* first, int count) {
  const Fiber* one = std::find_if(first, first + count, [&](auto& f) { return f.state == state; });
  if (one == first + count) return false;
  if (std::all_of(first, first + count,
                  [&](auto& f) { return f.state == state && f.line == one->line; })) {
    return true;
  }
  const std::string line = std::to_string(one->line);
  fibers.clear();
  throw std::logic_error("some threads miss the shuffle or barrier in line " + line);
}

void run_warp(int first, bool backwards) {
  do {
    std::copy_n(arriving, kWarp, arrived);
    for (int i = 0; i < kWarp; ++i) {
      threadIdx.x = first + (backwards ? kWarp - 1 - i : i);
      pass(scheduler, fibers[threadIdx.x].context);
    }
  } while (all_wait(kAtWarp, &fibers[first], kWarp));
}

}  // namespace

const uint64_t* meet_warp(uint64_t brought, int line) {
  arriving[threadIdx.x % kWarp] = brought;
  wait(kAtWarp, line);
  return arrived;
}

void meet_block(int line) { wait(kAtBlock, line); }

void run(int64_t blocks, int threads, const std::function<void()>& kernel) {
  if (int(fibers.size()) != threads) {
    fibers.assign(threads, {});
    for (int i = 0; i < threads; ++i) threadIdx.x = i, start_fiber();
  }
  body = &kernel;
  static unsigned turn;
  const bool last_first = ++turn / 2 % 2;
  for (int64_t block = 0; block < blocks; ++block) {
    blockIdx.x = last_first ? blocks - 1 - block : block;
    const unsigned order = ++turn;
    do {
      for (int i = 0; i < threads; i += kWarp) {
        run_warp(order & 1 ? threads - kWarp - i : i, order & 2);
      }
    } while (all_wait(kAtBlock, fibers.data(), threads));
  }
}

}  // namespace simt
