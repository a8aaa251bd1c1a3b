#include <mortree/detail/core/generation.hpp>

#include <algorithm>

namespace mortree::detail {

Borrowers::~Borrowers() {
  for (const auto& recall : recalls_) {
    if (const Recall flag = recall.lock()) *flag = true;
  }
}

void Borrowers::add(const Recall& recall) {
  const std::lock_guard lock(mutex_);
  if (recalls_.size() == recalls_.capacity()) {
    const auto is_gone = [](const auto& other) { return other.expired(); };
    recalls_.erase(std::remove_if(recalls_.begin(), recalls_.end(), is_gone), recalls_.end());
    recalls_.reserve(2 * recalls_.size());
  }
  recalls_.emplace_back(recall);
}

}  // namespace mortree::detail
