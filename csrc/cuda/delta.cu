// The Δ distance: each thread merges two timelines. A block shares its x, and its ys are about
// equally long.
#include "cuda/output.cuh"

namespace salfast::cuda {
namespace {

SALFAST_DEVICE int64_t first_step(const Set& set, int64_t index) {
  return set.offsets[index] + 2 * index;
}

SALFAST_KERNEL make_steps(const MakeSteps job) {
  const int64_t i = thread_index();
  if (i >= job.paths.count) return;
  const int64_t first = job.paths.offsets[i];
  job.counts[i] = write_steps(job.starts[i], static_cast<const int32_t*>(job.paths.values) + first,
                              job.dwells + first, job.paths.offsets[i + 1] - first,
                              job.steps + first_step(job.paths, i));
}

SALFAST_KERNEL merge(const Delta job) {
  const unsigned blocks = parts(job.y.count, kThreads);
  const int64_t place = job.xs.begin + blockIdx.x / blocks;
  const int64_t y_place = int64_t{blockIdx.x % blocks} * kThreads + threadIdx.x;
  if (y_place >= job.y.count || (job.out.mirrored && y_place < place)) return;
  const int x = job.x.order[place], y = job.y.order[y_place];
  const Step* a = static_cast<const Step*>(job.x.values) + first_step(job.x, x);
  const Step* b = static_cast<const Step*>(job.y.values) + first_step(job.y, y);
  const Step *a_last = a + job.x_counts[x] - 1, *b_last = b + job.y_counts[y] - 1;
  const double start = greater(a->end, b->end);
  const double stop = greater(start, lesser(a_last[-1].end, b_last[-1].end));

  a = step_at(a, a_last, start), b = step_at(b, b_last, start);
  Step p = *a, q = *b;
  double sum = 0;
  for (double now = start; now < stop;) {
    const double next = lesser(p.end, q.end);
    // An infinite cost over no time would give NaN.
    if (next > now) sum += (next - now) * __ldg(job.table + p.page * job.table_width + q.page);
    now = next;
    if (p.end == now) p = *++a;
    if (q.end == now) q = *++b;
  }
  put(job.out, x, y, job.out.mirrored && x == y ? 0 : sum / (stop - start));
}

}  // namespace

void run(const MakeSteps& job, Queue queue) {
  launch(make_steps, parts(job.paths.count, kThreads), queue, job);
}

void run(const Delta& job, Queue queue) {
  launch(merge, job.xs.count * parts(job.y.count, kThreads), queue, job);
}

}  // namespace salfast::cuda
