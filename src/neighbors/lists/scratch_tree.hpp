#pragma once

#include <memory>

#include <mortree/bvh.hpp>

// A tree in a back end's scratch, for the calls with no tree that only a tree answers quickly.
//
// As all scratch, it stays for the next call, so that a call which has run once can be captured. A
// graph keeps pointers into its tree, so that one never grows again: a larger input gets another.
namespace mortree::detail {

template <class T, int D, class Backend>
class ScratchTree final : public ScratchObject {
 public:
  using Tree = Bvh<Vec<T, D>, Backend>;
  using Input = Systems<T, D, typename Backend::Memory>;

  explicit ScratchTree(const Backend& backend) : tree_(backend) {}

  /// Builds a tree of the input, which holds for as long as the caller has the scratch's lock.
  static const Tree& build(const Backend& backend, const Input& input) {
    ScratchTree* chosen = nullptr;
    auto& objects = Access::workspace(backend).objects();
    for (const auto& object : objects) {
      auto* kept = dynamic_cast<ScratchTree*>(object.get());
      if (kept == nullptr) continue;
      if (kept->has_room(input)) return kept->rebuild(backend, input);
      if (!kept->is_in_graph_) chosen = kept;
    }
    if (chosen == nullptr) {
      auto made = std::make_unique<ScratchTree>(backend);
      chosen = made.get();
      objects.push_back(std::move(made));
    }
    return chosen->rebuild(backend, input);
  }

  std::size_t bytes() const override { return tree_.memory_bytes(); }

 private:
  /// The kinds of input that the tree has held at its present capacity.
  struct Room {
    std::size_t capacity = 0;
    std::size_t systems = 0;
    bool is_batch = false;
    bool is_periodic = false;
  };

  bool has_room(const Input& input) const {
    return input.size() <= room_.capacity && room_.capacity == tree_.capacity() &&
           input.system_count() <= room_.systems && (room_.is_batch || !input.is_batch()) &&
           (room_.is_periodic || !input.is_periodic());
  }

  const Tree& rebuild(const Backend& backend, const Input& input) {
    is_in_graph_ = is_in_graph_ || is_capturing(backend);
    Access::storage(tree_).faults().keep_for_graph(backend);
    // A build from another kind of input tells the device so. Each build here must, since a graph
    // may be replayed between any two.
    Access::domain(tree_).system_count = 0;
    tree_.rebuild(backend, input);
    if (room_.capacity != tree_.capacity()) room_ = {tree_.capacity()};
    room_ = {room_.capacity, greater(room_.systems, input.system_count()),
             room_.is_batch || input.is_batch(), room_.is_periodic || input.is_periodic()};
    return tree_;
  }

  Tree tree_;
  Room room_;
  bool is_in_graph_ = false;
};

}  // namespace mortree::detail
