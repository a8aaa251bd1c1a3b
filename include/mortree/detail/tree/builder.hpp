#pragma once

#include <cstddef>
#include <string>
#include <type_traits>

#include <mortree/buffer.hpp>
#include <mortree/detail/core/growth.hpp>
#include <mortree/detail/tree/tree_storage.hpp>
#include <mortree/for_each.hpp>
#include <mortree/systems.hpp>

// What a Bvh calls to build and refit itself.
namespace mortree {

template <class Memory>
struct RebuildControl;

namespace detail {

/// Compiled into the library for each primitive and back end.
template <class Primitive, class Backend>
struct Builder {
  using Input = InputOf<Primitive, Backend>;
  static void reserve(const Backend& backend, TreeStorage<Backend>& tree, std::size_t capacity);
  static void rebuild(const Backend& backend, TreeStorage<Backend>& tree, const Input& input,
                      const RebuildControl<typename Backend::Memory>& control);
  static void refit(const Backend& backend, TreeStorage<Backend>& tree, const Input& input);
};

/// What a periodic tree or a batch keeps beside its nodes.
template <class T, int D, class Backend>
struct DomainStorage {
  Buffer<System<T, D>, Backend> systems;
  Buffer<Index, Backend> system_of;
  Buffer<Unwrapped<T, D>, Backend> unwrapped;
  Index system_count = 1;
  Index serial = 0;
  bool is_batch = false;
  bool is_periodic = false;

  Domain<T, D> view() const {
    if (!is_batch && !is_periodic) return {};
    return {systems.data(), is_batch ? system_of.data() : nullptr, unwrapped.data(), system_count};
  }
  std::size_t bytes() const {
    return systems.size() * sizeof(System<T, D>) + system_of.size() * sizeof(Index) +
           unwrapped.size() * sizeof(Unwrapped<T, D>);
  }
};

/// Builder, for points that may be periodic or a batch.
template <class T, int D, class Backend>
struct SystemsBuilder {
  using Input = Systems<T, D, typename Backend::Memory>;
  using Kept = DomainStorage<T, D, Backend>;
  static void reserve(const Backend& backend, Kept& domain, std::size_t capacity);
  static void rebuild(const Backend& backend, TreeStorage<Backend>& tree, Kept& domain,
                      const Input& input, const RebuildControl<typename Backend::Memory>& control);
  static void refit(const Backend& backend, TreeStorage<Backend>& tree, Kept& domain,
                    const Input& input);
};

template <class Primitive>
void require_plain(const BvhView<Primitive>& tree, const std::string& what) {
  if (tree.domain.systems == nullptr) return;
  throw InputError(what + " need a tree that is neither periodic nor a batch");
}

template <class Custom>
struct WriteBounds {
  Custom input;
  typename Custom::Primitive* boxes;

  MORTREE_ANY_CALLBACK
  MORTREE_HOST_DEVICE void operator()(Index i) const {
    boxes[i] = input.bounds_of(input.elements[i]);
  }
};

/// Turns the caller's own primitives into boxes, in scratch. Other inputs pass through.
template <class Backend, class Input>
const Input& built_in(const Backend& /*backend*/, const Input& input) {
  static_assert(std::is_same_v<typename Input::Memory, typename Backend::Memory>,
                "Cpu reads host memory, and Cuda device memory: see to_backend");
  return input;
}
template <class Backend, class Element, class BoundsOf>
auto built_in(const Backend& backend,
              const Bounded<Element, typename Backend::Memory, BoundsOf>& input) {
  using Custom = std::decay_t<decltype(input)>;
  using BoxType = typename Custom::Primitive;
  const auto count = static_cast<std::size_t>(checked_count(input.elements.size(), "primitives"));
  auto* staged = scratch_array<BoxType>(backend, Scratch::input, count);
  for_each(backend, count, WriteBounds<Custom>{input, staged});
  return boxes(SpanOn<const BoxType, Backend>(staged, count));
}

}  // namespace detail
}  // namespace mortree
