#include <omp.h>

#include <algorithm>
#include <cstring>
#include <ctime>
#include <thread>
#include <utility>

#include <mortree/backend.hpp>
#include <mortree/cancel.hpp>
#include <mortree/error.hpp>
#include <mortree/for_each.hpp>

#include "core/cpu_parts.hpp"

// The CPU back end, and the loop under all of its parallel work.
//
// A range is cut into chunks, which OpenMP's threads take as they come free. The first exception
// stops the rest, and is thrown again on the caller's thread. Within a CancelScope, a thread also
// cuts its chunks into slices of some milliseconds, between which the caller's thread asks the
// scope, and the others look for its answer.
namespace mortree {

Cpu::Cpu(int threads, std::pmr::memory_resource* memory)
    : threads_(threads),
      workspace_(std::make_shared<detail::Workspace>(
          memory != nullptr ? memory : std::pmr::new_delete_resource(), /*keep_outgrown=*/false)) {
  if (threads < 0) throw InputError("the thread count is negative: " + std::to_string(threads));
}

int Cpu::threads() const { return threads_ > 0 ? threads_ : omp_get_max_threads(); }

std::string Cpu::name() const {
  return "CPU, " + std::to_string(threads()) + (threads() == 1 ? " thread" : " threads");
}

namespace detail {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

/// A question may be slow: Python takes 5 ms to answer, if another of its threads is running.
constexpr milliseconds between_questions(200);

/// Null if this thread has no scope, or if its innermost one is a shield.
thread_local CancelScope* deciding_scope = nullptr;

/// Good to a few milliseconds, and cheap enough to read after every few items of a loop.
nanoseconds coarse_time() {
#ifdef CLOCK_MONOTONIC_COARSE
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
#else
  return std::chrono::steady_clock::now().time_since_epoch();
#endif
}

/// Runs one thread's chunks in slices, between which the loop can stop. An item may take a
/// nanosecond or a second, so slices start short, and grow for as long as they are quick.
class Slicer {
 public:
  Slicer(std::size_t grain, ChunkFunction function, const void* context, FirstFailure& failure)
      : shortest_((grain + 31) / 32),
        longest_(8 * grain),
        length_(shortest_),
        function_(function),
        context_(context),
        failure_(failure) {}

  void run(std::size_t begin, std::size_t end) {
    while (begin < end && !failure_.has_failed()) {
      const std::size_t stop = std::min(end, begin + length_);
      failure_.guard([&] { function_(context_, begin, stop); });
      begin = stop;
      const nanoseconds now = coarse_time();
      const nanoseconds taken = now - std::exchange(last_, now);
      if (taken.count() > 0) failure_.guard(CancelScope::check);
      length_ = taken <= milliseconds(10) ? std::min(4 * length_, longest_) : shortest_;
    }
  }

 private:
  std::size_t shortest_, longest_, length_;
  ChunkFunction function_;
  const void* context_;
  FirstFailure& failure_;
  nanoseconds last_ = coarse_time();
};

/// Only the calling thread learns of a cancellation, so it must not sit in OpenMP's barrier while
/// others finish long chunks.
void watch_until_idle(const std::atomic<int>& busy_threads, FirstFailure& failure) {
  const nanoseconds start = coarse_time();
  while (busy_threads > 0 && !failure.has_failed()) {
    failure.guard(CancelScope::check);
    if (coarse_time() - start <= milliseconds(10)) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

void run_cancellable_chunks(const Cpu& backend, std::size_t count, std::size_t grain,
                            std::size_t chunk, ChunkFunction function, const void* context) {
  FirstFailure failure;
  Slicer slicer(grain, function, context, failure);
  if (count <= chunk) {
    slicer.run(0, count);
    return failure.rethrow();
  }
  const bool has_long_chunks = chunk > grain;
  std::atomic<int> busy_threads{0};
#pragma omp parallel firstprivate(slicer) num_threads(backend.threads())
  {
    if (has_long_chunks) ++busy_threads;
#pragma omp for schedule(dynamic) nowait
    for (std::size_t begin = 0; begin < count; begin += chunk) {
      slicer.run(begin, std::min(count, begin + chunk));
    }
    if (has_long_chunks && --busy_threads > 0 && deciding_scope != nullptr) {
      watch_until_idle(busy_threads, failure);
    }
  }
  failure.rethrow();
}

}  // namespace

void* scratch(const Cpu& backend, Scratch layer, std::size_t bytes) {
  return Access::workspace(backend).get(layer, bytes);
}

void zero_bytes(const Cpu& backend, void* to, std::size_t bytes) {
  // Less would not repay waking the threads.
  constexpr std::size_t least_shared = std::size_t{1} << 19;
  constexpr std::size_t chunk = std::size_t{1} << 16;
  if (bytes < least_shared || backend.threads() == 1) {
    if (bytes > 0) std::memset(to, 0, bytes);
    return;
  }
  // Not `run_chunks`, which can be cancelled: callers rely on this not to throw.
#pragma omp parallel for schedule(static) num_threads(backend.threads())
  for (std::size_t begin = 0; begin < bytes; begin += chunk) {
    std::memset(static_cast<char*>(to) + begin, 0, std::min(chunk, bytes - begin));
  }
}

void copy_bytes(const Cpu& /*backend*/, void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void upload_bytes(const Cpu& backend, void* to, const void* from, std::size_t bytes) {
  copy_bytes(backend, to, from, bytes);
}

void download_bytes(const Cpu& backend, void* to, const void* from, std::size_t bytes) {
  copy_bytes(backend, to, from, bytes);
}

void run_chunks(const Cpu& backend, std::size_t count, std::size_t grain, ChunkFunction function,
                const void* context) {
  // Many chunks a thread even out uneven work.
  const std::size_t chunk =
      std::max(grain, count / (64 * static_cast<std::size_t>(backend.threads())));
  if (deciding_scope != nullptr) {
    return run_cancellable_chunks(backend, count, grain, chunk, function, context);
  }
  if (count <= chunk) return function(context, 0, count);

  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) num_threads(backend.threads())
  for (std::size_t begin = 0; begin < count; begin += chunk) {
    failure.guard([&] { function(context, begin, std::min(count, begin + chunk)); });
  }
  failure.rethrow();
}

}  // namespace detail

CancelScope::CancelScope(std::function<bool()> should_stop)
    : should_stop_(std::move(should_stop)),
      outer_(std::exchange(detail::deciding_scope, should_stop_ ? this : nullptr)),
      next_question_(detail::coarse_time() + detail::between_questions) {}

CancelScope::~CancelScope() { detail::deciding_scope = outer_; }

void CancelScope::check() {
  if (detail::deciding_scope == nullptr) return;
  CancelScope& scope = *detail::deciding_scope;
  const std::chrono::nanoseconds now = detail::coarse_time();
  if (now < scope.next_question_) return;
  scope.next_question_ = now + detail::between_questions;
  if (scope.should_stop_()) throw Cancelled();
}

}  // namespace mortree
