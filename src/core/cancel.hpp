#pragma once

#include <chrono>
#include <exception>

// Stopping a long call on the CPU from outside, as Python does at Ctrl-C.
namespace mortree::detail {

/// Thrown by a call that was cancelled. What the call was writing, be that a result or a tree, is
/// left unfinished.
class Cancelled : public std::exception {
 public:
  const char* what() const noexcept override { return "the call was cancelled"; }
};

/// While a scope lives, the parallel loops that its thread starts ask `should_stop` a few times a
/// second, on that thread, and throw Cancelled if it says so. The innermost scope decides, and one
/// with a null function shields its calls from those around it.
class CancelScope {
 public:
  using ShouldStop = bool (*)();

  explicit CancelScope(ShouldStop should_stop);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

  /// Whether this thread's calls can be cancelled.
  static bool is_open();

  /// Throws Cancelled if it is time to ask, and the answer is to stop. Takes a few nanoseconds.
  static void check();

 private:
  ShouldStop should_stop_;
  CancelScope* outer_;
  std::chrono::nanoseconds next_question_;
};

}  // namespace mortree::detail
