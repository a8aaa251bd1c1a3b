#pragma once

#include <cstdint>

#include <mortree/atomic.hpp>
#include <mortree/detail/tree/tree_storage.hpp>

#include "shapes/load.hpp"
#include "tree/key_grid.hpp"

// The first stage: check the input, find its bounds, and give each primitive a key.
namespace mortree::detail {

/// What a build was asked for. The pointers are null or in the back end's memory.
struct Request {
  const Index* count;
  const Index* skip;
  std::size_t size;
  const FaultRecord* fault = nullptr;  ///< What an earlier stage has found.
  const Index* system_of = nullptr;    ///< For a batch, whose systems keep their ranges of slots.
  std::size_t system_count = 1;

  /// The system takes the top of a key.
  MORTREE_HOST_DEVICE int system_bits() const {
    return system_count > 1 ? highest_bit(system_count - 1) + 1 : 0;
  }
  MORTREE_HOST_DEVICE std::uint32_t system_key(Index id) const {
    return system_count > 1 ? static_cast<std::uint32_t>(system_of[id]) << (32 - system_bits()) : 0;
  }

  MORTREE_HOST_DEVICE bool is_skipped() const { return skip != nullptr && *skip != 0; }
  MORTREE_HOST_DEVICE bool has_bad_count() const {
    return count != nullptr && static_cast<std::uint32_t>(*count) > size;
  }
  /// How many primitives to read.
  MORTREE_HOST_DEVICE Index live() const {
    if (is_skipped() || has_bad_count()) return 0;
    return count != nullptr ? *count : static_cast<Index>(size);
  }
};

/// What the later stages do about a Request. After a fault they build an empty tree.
struct Plan {
  Index count;
  Index is_skipped;
  Index input_size;
};

/// The bounds of the centres of some of the primitives, and the first fault among them.
template <class T>
struct Survey {
  Box<T, 3> box;
  std::uint64_t fault;

  MORTREE_HOST_DEVICE static Survey empty() { return {Box<T, 3>::empty(), 0}; }
};

struct Merge {
  template <class T>
  MORTREE_HOST_DEVICE Survey<T> operator()(const Survey<T>& a, const Survey<T>& b) const {
    return {merged(a.box, b.box), greater(a.fault, b.fault)};
  }
  template <class T, int D>
  MORTREE_HOST_DEVICE Box<T, D> operator()(const Box<T, D>& a, const Box<T, D>& b) const {
    return merged(a, b);
  }
};

inline constexpr std::size_t most_surveys = 1024;

template <class T>
struct KeyJob {
  Request request;
  int bits;  ///< The bits of a key that come from the position.
  Centers<T> centers;
  Survey<T>* surveys;
  Plan* plan;
  FaultRecord* faults;
  std::uint32_t* keys;
  Index* ids;

  // Zeroed on the way, to save later stages a launch. Both are padded to whole 16-byte words.
  void* cleared;
  std::size_t cleared_bytes;
  std::uint8_t* in_crown;  ///< Part of the tree, so kept if the build is skipped.
  std::size_t max_nodes;
};

/// Adds one primitive to a survey. Unless it is a point, also stores its centre.
template <class Primitive>
MORTREE_HOST_DEVICE void add_to_survey(Survey<ScalarOf<Primitive>>& survey,
                                       const Loaded<Primitive>& loaded, Index id,
                                       VecOf<Primitive>* centers) {
  const auto box = bounds(loaded.primitive);
  VecOf<Primitive> center = box.min;
  if constexpr (!is_point<Primitive>) centers[id] = center = (box.min + box.max) * 0.5F;
  survey.box = merged(survey.box, bounds(in_3d(center)));
  const Fault fault = loaded.fault();
  if (fault != Fault::none) survey.fault = greater(survey.fault, fault_word(fault, id));
}

MORTREE_HOST_DEVICE inline std::uint64_t first_fault(const Request& request, std::uint64_t found) {
  if (request.is_skipped()) return 0;
  if (request.has_bad_count()) return fault_word(Fault::live_count);
  return request.fault != nullptr ? greater(request.fault->word, found) : found;
}

MORTREE_HOST_DEVICE inline Plan make_plan(const Request& request, std::uint64_t fault) {
  if (fault != 0) return {0, 0, 0};
  return {request.live(), request.is_skipped() ? 1 : 0, static_cast<Index>(request.size)};
}

/// The sort's size is fixed at launch. With this key, dead primitives stay behind the live ones.
inline constexpr std::uint32_t dead_key = 0xFFFFFFFF;

/// `centers` is where `job.centers` will find the centres of primitives that are not points.
template <class Input, class Center>
void make_keys(const Cpu& backend, const Input& input, Center* centers,
               const KeyJob<typename Center::Scalar>& job);
#ifdef MORTREE_HAS_CUDA
template <class Input, class Center>
void make_keys(const Cuda& backend, const Input& input, Center* centers,
               const KeyJob<typename Center::Scalar>& job);
#endif

#define MORTREE_INSTANTIATE_KEYS(Backend, Shape, T, D)                                      \
  template void make_keys(const Backend&, const InputOf<Shape<T, D>, Backend>&, Vec<T, D>*, \
                          const KeyJob<T>&);

}  // namespace mortree::detail
