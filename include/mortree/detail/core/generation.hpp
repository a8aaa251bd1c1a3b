#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

// How a Solid, a Scene or a graph knows that what it was made from has changed. Each change counts
// a generation in the back end's memory, so that one made by a replayed graph counts too. Kernels
// compare that with the generation which their object has followed.
namespace mortree::detail {

using Generation = std::uint64_t;

/// A flag on the host, which is set once a tree has given up the memory that holds its generation,
/// which no kernel can then read.
using Recall = std::shared_ptr<std::atomic<bool>>;

inline Recall make_recall() { return std::make_shared<std::atomic<bool>>(false); }

/// Lives as long as one block of a tree's memory, and then tells those who borrowed that.
class Borrowers {
 public:
  Borrowers() = default;
  Borrowers(const Borrowers&) = delete;
  Borrowers& operator=(const Borrowers&) = delete;
  ~Borrowers();

  void add(const Recall& recall);

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<std::atomic<bool>>> recalls_;
};

}  // namespace mortree::detail
