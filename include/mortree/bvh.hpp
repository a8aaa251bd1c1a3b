#pragma once

#include <optional>

#include <mortree/backend.hpp>
#include <mortree/buffer.hpp>
#include <mortree/detail/tree/tree_storage.hpp>
#include <mortree/for_each.hpp>
#include <mortree/input.hpp>
#include <mortree/systems.hpp>
#include <mortree/view.hpp>

namespace mortree {

struct BuildOptions {
  /// The most primitives in a leaf, from 1 to `max_leaf_size`. By default 32 points, or 4 of
  /// anything else.
  std::optional<int> leaf_size;
};

/// Decisions that a kernel has made, read from the back end's memory when the rebuild runs.
template <class Memory>
struct RebuildControl {
  /// One element: only this many of the input's primitives are live.
  Span<const Index, Memory> count = {};
  /// One element: if not zero, the tree stays as it is. Has no effect if the input's size changed.
  Span<const Index, Memory> skip = {};
};

namespace detail {

template <class T, int D>
constexpr const char* noun(const Vec<T, D>* /*kind*/) {
  return "point";
}
template <class T, int D>
constexpr const char* noun(const Box<T, D>* /*kind*/) {
  return "box";
}
template <class T, int D>
constexpr const char* noun(const Sphere<T, D>* /*kind*/) {
  return "sphere";
}
template <class T, int D>
constexpr const char* noun(const Triangle<T, D>* /*kind*/) {
  return "triangle";
}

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

/// A bounding volume hierarchy over Vec, Box, Sphere or Triangle. Move-only. It keeps its own
/// sorted copy of the primitives, so queries never read the input.
template <class Primitive, class Backend>
class Bvh : public detail::Tree<Node<typename Primitive::Scalar, Primitive::dimensions>, Backend> {
  using NodeType = Node<typename Primitive::Scalar, Primitive::dimensions>;
  using Builder = detail::Builder<Primitive, Backend>;
  using SystemsBuilder =
      detail::SystemsBuilder<typename Primitive::Scalar, Primitive::dimensions, Backend>;
  static_assert(std::is_same_v<typename Primitive::Scalar, float> ||
                    std::is_same_v<typename Primitive::Scalar, double>,
                "coordinates are float or double");

 public:
  using Scalar = typename Primitive::Scalar;
  using Memory = typename Backend::Memory;
  using View = BvhView<Primitive>;

  /// An empty tree.
  explicit Bvh(const Backend& backend, const BuildOptions& options = {})
      : detail::Tree<NodeType, Backend>(
            backend,
            {sizeof(NodeType), sizeof(Primitive), sizeof(Scalar),
             detail::noun(static_cast<const Primitive*>(nullptr))},
            options.leaf_size.value_or(detail::is_point<Primitive> ? 32 : 4), 0) {}

  /// Builds from `points`, `periodic`, `batch`, `boxes`, `spheres`, `triangles` or `bounded`.
  /// Blocks, and throws InputError for a bad primitive.
  template <class Input, class = typename Input::Primitive>
  Bvh(const Backend& backend, const Input& input, const BuildOptions& options = {})
      : Bvh(backend, options) {
    rebuild(backend, input);
    this->storage_.read_header(backend);
  }

  /// Makes room, in the tree and in the back end's scratch, to build from `capacity` primitives.
  /// Keeps the tree. If it has to grow, it blocks and invalidates views.
  void reserve(const Backend& backend, std::size_t capacity) {
    Builder::reserve(backend, this->storage_, capacity);
    if constexpr (detail::is_point<Primitive>)
      SystemsBuilder::reserve(backend, domain_, this->capacity());
  }

  /// Builds anew. Within the capacity it neither allocates nor waits, and can be captured in a
  /// CUDA graph. Bad input leaves the tree empty; on the GPU, the next blocking call throws. A
  /// periodic tree needs its cell again, and a batch its starts.
  template <class Input>
  void rebuild(const Backend& backend, const Input& input,
               const RebuildControl<Memory>& control = {}) {
    detail::require_alike<detail::InputOf<Primitive, Backend>, Input>();
    const auto lock = detail::lock_scratch(backend);
    if constexpr (detail::is_point<Primitive>) {
      if (!std::is_same_v<Input, detail::SystemsOf<Input>> &&
          (domain_.is_periodic || domain_.is_batch)) {
        throw InputError(
            "the tree is periodic or a batch, and bare points would silently drop that: "
            "rebuild it from periodic(...) or batch(...), or make a new tree");
      }
      SystemsBuilder::rebuild(backend, this->storage_, domain_, detail::built_in(backend, input),
                              control);
    } else {
      Builder::rebuild(backend, this->storage_, detail::built_in(backend, input), control);
    }
  }

  /// Takes new positions for the same primitives and keeps the topology: faster than a rebuild,
  /// while queries slow down as `stats().sah_cost` rises. Neither allocates nor waits. Bad input is
  /// thrown as a rebuild's is, and answers are unspecified until the next refit or rebuild.
  template <class Input>
  void refit(const Backend& backend, const Input& input) {
    detail::require_alike<detail::InputOf<Primitive, Backend>, Input>();
    const auto lock = detail::lock_scratch(backend);
    if constexpr (detail::is_point<Primitive>) {
      SystemsBuilder::refit(backend, this->storage_, domain_, detail::built_in(backend, input));
    } else {
      Builder::refit(backend, this->storage_, detail::built_in(backend, input));
    }
  }

  std::size_t memory_bytes() const { return this->storage_.bytes() + domain_.bytes(); }

  View view() const& {
    const detail::TreeArrays& arrays = this->storage_.arrays();
    return {static_cast<const NodeType*>(arrays.nodes),
            arrays.leaf_offsets,
            arrays.permutation,
            static_cast<const Primitive*>(arrays.primitives),
            arrays.header,
            domain_.view(),
            domain_.serial,
            arrays.faults};
  }
  /// A view of a temporary would outlive its memory.
  void view() const&& = delete;

  /// Of all the primitives; all zero if there are none. Blocks.
  detail::BoxOf<Primitive> bounds(const Backend& backend) const {
    if (live_count(backend) == 0) return {};
    return detail::download(backend, view().nodes).box;
  }

  /// The id in each slot. Blocks.
  Span<const Index, Memory> permutation(const Backend& backend) const {
    return {view().permutation, live_count(backend)};
  }

  /// The primitive in each slot, wrapped if there is a cell. Blocks.
  Span<const Primitive, Memory> primitives(const Backend& backend) const {
    return {view().primitives, live_count(backend)};
  }

 private:
  std::size_t live_count(const Backend& backend) const {
    return static_cast<std::size_t>(this->storage_.read_header(backend).count);
  }

  friend detail::Access;
  detail::DomainStorage<Scalar, Primitive::dimensions, Backend> domain_;
};

template <class Backend, class Input>
Bvh(const Backend&, const Input&, const BuildOptions& = {})
    -> Bvh<typename detail::IndexedBy<Input>::Primitive, Backend>;

}  // namespace mortree
