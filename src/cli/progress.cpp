#include "progress.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

namespace mortree::cli {

ProgressBar::ProgressBar() : is_on_terminal_(isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() {
  if (columns_ > 0) std::fprintf(stderr, "\r%*s\r", columns_, "");
}

void ProgressBar::show(double share) {
  const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  if (!is_on_terminal_ || seconds < next_seconds_) return;
  next_seconds_ = seconds + 0.1;

  constexpr int width = 30;
  const std::string bar(static_cast<std::size_t>(share * width), '#');
  const int written = std::fprintf(stderr, "\r[%-*s] %3.0f%% %5.0f s left ", width, bar.c_str(),
                                   std::floor(100 * share), std::ceil(seconds / share - seconds));
  columns_ = std::max(columns_, written - 1);
}

}  // namespace mortree::cli
