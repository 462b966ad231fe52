#include "runtime/pool.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#ifndef _WIN32
#include <pthread.h>
#endif

namespace salfast {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollInterval{100};

struct Job;

// What the calling thread is working on. Only the thread that started the job polls.
struct Duty {
  Job* job;
  void (*poll)();
  Clock::time_point due;
};
thread_local Duty duty{};

struct Job {
  const size_t tasks;
  const int slots;
  const std::function<void(size_t, int)>& body;
  std::atomic<size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};
  int joined = 1, helping = 0;  // guarded by the pool's mutex

  template <class Action>
  void attempt(Action action) {
    try {
      action();
    } catch (const std::exception&) {  // not (...): a thread's forced unwinding must pass
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  void work(int slot, void (*poll)()) {
    // The deadline outlives a job, so that a long series of short jobs is polled too. A signal
    // handler may run another kernel in between, hence the outer job.
    Job* const outer = std::exchange(duty.job, this);
    duty.poll = poll;
    attempt([&] {
      for (size_t task; (task = next++) < tasks;) {
        checkpoint();
        body(task, slot);
      }
    });
    duty.job = outer;
  }
};

class Pool {
 public:
  void offer(Job& job) {
    const std::lock_guard lock(mutex_);
    open_.push_back(&job);
    try {
      for (; threads_ < job.slots - 1; ++threads_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // At the process limit, the threads that exist do the work.
    }
    for (int i = 1; i < job.slots; ++i) offered_.notify_one();
  }

  void withdraw(Job& job, void (*poll)()) {
    std::unique_lock lock(mutex_);
    open_.erase(std::remove(open_.begin(), open_.end(), &job), open_.end());
    while (!left_.wait_for(lock, kPollInterval, [&] { return job.helping == 0; })) {
      lock.unlock();
      if (poll) job.attempt(poll);
      lock.lock();
    }
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      offered_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      const int slot = job.joined++;
      if (job.joined == job.slots) open_.erase(open_.begin());
      ++job.helping;
      lock.unlock();
      job.work(slot, nullptr);
      lock.lock();
      if (--job.helping == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable offered_, left_;
  std::vector<Job*> open_;
  int threads_ = 0;
};

// Never destroyed, since its threads sleep through exit. A forked child has none of those threads
// and may have inherited a held mutex, so it starts a pool of its own.
Pool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
  return new Pool;
}();

}  // namespace

void checkpoint() {
  if (duty.job && duty.job->failed) throw std::exception();  // the first error is the one kept
  if (duty.poll && Clock::now() > duty.due) {
    duty.poll();
    duty.due = Clock::now() + kPollInterval;
  }
}

void parallel_for(size_t tasks, Execution run, const std::function<void(size_t, int)>& body) {
  Job job{tasks, int(std::min<size_t>(run.threads, tasks)), body};
  if (job.slots > 1) pool->offer(job);
  job.work(0, run.poll);
  if (job.slots > 1) pool->withdraw(job, run.poll);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace salfast
