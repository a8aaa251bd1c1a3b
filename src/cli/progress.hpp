#pragma once

#include <chrono>

namespace mortree::cli {

/// A bar on standard error, if that is a terminal and the work turns out long. It is wiped at the
/// end, so that a summary or an error starts on a clean line.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `share` is more than 0, and at most 1.
  void show(double share);

 private:
  using Clock = std::chrono::steady_clock;

  bool is_on_terminal_;
  Clock::time_point start_ = Clock::now();
  double next_seconds_ = 0.5;
  int columns_ = 0;  ///< The most characters that the bar has had.
};

}  // namespace mortree::cli
