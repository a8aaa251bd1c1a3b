#include <mortree/detail/tree/tree_storage.hpp>

#include <algorithm>
#include <string>

#include <mortree/error.hpp>

namespace mortree::detail {
namespace {

TreeArrays lay_out(Arena& arena, const TreeKind& kind, LeafRule rule, std::size_t capacity) {
  const std::size_t nodes = rule.max_nodes(capacity);
  TreeArrays arrays{};
  arrays.header = arena.take<TreeHeader>(1);
  arrays.nodes = arena.take<char>((nodes + 1) * kind.node_bytes);
  arrays.leaf_offsets = arena.take<Index>(rule.max_leaves(capacity) + 1);
  arrays.links = static_cast<RadixNode*>(arrays.nodes);
  if (kind.primitive_bytes > 0) {
    arrays.links = arena.take<RadixNode>(nodes + 1);
    arrays.permutation = arena.take<Index>(capacity);
    arrays.primitives = arena.take<char>(capacity * kind.primitive_bytes);
    arrays.least_ids = arena.take<Index>(nodes);
    arrays.crown = arena.take<Index>(nodes);
    arrays.in_crown = arena.take<std::uint8_t>(nodes);
    arrays.crown_tiles = arena.take<char>((nodes / crown_tile_size + 1) * kind.node_bytes);
  }
  return arrays;
}

}  // namespace

LeafRule LeafRule::of_size(int leaf_size) {
  if (leaf_size < 1 || leaf_size > max_leaf_size) {
    throw InputError("the leaf size must be from 1 to " + std::to_string(max_leaf_size) + ", not " +
                     std::to_string(leaf_size));
  }
  // The fewest in a leaf is a quarter of the most, but two wherever a full leaf and one more can
  // still be split.
  return {std::max((leaf_size + 3) / 4, leaf_size >= 3 ? 2 : 1), leaf_size};
}

template <class Backend>
TreeStorage<Backend>::TreeStorage(const Backend& backend, const TreeKind& kind, int leaf_size,
                                  std::size_t capacity)
    : TreeStorage(backend, kind, LeafRule::of_size(leaf_size), capacity) {
  faults_ = FaultMailbox(backend, FaultSubject{kind.noun, kind.scalar_bytes});
  arrays_.faults = faults_.record();
}

template <class Backend>
TreeStorage<Backend>::TreeStorage(const Backend& backend, const TreeKind& kind, LeafRule rule,
                                  std::size_t capacity)
    : kind_(kind), rule_(rule), capacity_(capacity) {
  require_within_limit(capacity);
  require_may_allocate(backend, "grow the tree");
  const auto arrays_in = [&](Arena& arena) { return lay_out(arena, kind_, rule_, capacity); };
  block_ = Allocation(Access::workspace(backend).memory(), measured_bytes(arrays_in));
  Arena arena(block_.data());
  arrays_ = arrays_in(arena);

  zero_bytes(backend, arrays_.header, sizeof(TreeHeader));
  zero_bytes(backend, arrays_.nodes, kind_.node_bytes);
  zero_bytes(backend, arrays_.leaf_offsets, sizeof(Index));
}

template <class Backend>
std::size_t TreeStorage<Backend>::max_capacity() const {
  // Nodes are numbered by Index too, and there can be nearly two for each leaf.
  const std::size_t limit = max_count;
  return std::min(limit, limit / 2 * static_cast<std::size_t>(rule_.fewest));
}

template <class Backend>
void TreeStorage<Backend>::require_within_limit(std::size_t count) const {
  if (count <= max_capacity()) return;
  throw InputError(std::to_string(count) + " primitives are past the limit of " +
                   std::to_string(max_capacity()) + " for leaves of " + std::to_string(rule_.most));
}

template <class Backend>
void TreeStorage<Backend>::reserve(const Backend& backend, std::size_t capacity) {
  const TreeArrays& from = arrays();
  if (capacity <= capacity_) return;
  TreeStorage larger(backend, kind_, rule_, capacity);
  const TreeArrays& to = larger.arrays_;

  const TreeHeader header = download(backend, from.header);
  const auto copy = [&](auto array, auto count, std::size_t bytes) {
    if (from.*array == nullptr) return;
    copy_bytes(backend, to.*array, from.*array, static_cast<std::size_t>(count) * bytes);
  };
  copy(&TreeArrays::header, 1, sizeof(TreeHeader));
  copy(&TreeArrays::nodes, node_count(header) + 1, kind_.node_bytes);
  copy(&TreeArrays::links, size_ > 0 ? node_count(header) + 1 : 0, sizeof(RadixNode));
  copy(&TreeArrays::leaf_offsets, header.leaf_count + 1, sizeof(Index));
  copy(&TreeArrays::permutation, header.count, sizeof(Index));
  copy(&TreeArrays::primitives, header.count, kind_.primitive_bytes);
  copy(&TreeArrays::least_ids, node_count(header), sizeof(Index));
  copy(&TreeArrays::crown, header.crown_size, sizeof(Index));
  copy(&TreeArrays::in_crown, size_ > 0 ? rule_.max_nodes(size_) : 0, 1);
  wait(backend);

  larger.size_ = size_;
  replace_with(std::move(larger));
}

template <class Backend>
void TreeStorage<Backend>::replace_with(TreeStorage larger) {
  larger.arrays_.faults = arrays_.faults;
  larger.faults_ = std::move(faults_);
  *this = std::move(larger);
}

template <class Backend>
void TreeStorage<Backend>::make_room(const Backend& backend, std::size_t count) {
  const TreeHeader* header = arrays().header;
  if (count <= capacity_) return;
  // Some slack, so that a slowly growing input does not allocate at every step.
  const std::size_t slack = std::min(capacity_ + capacity_ / 16, max_capacity());
  TreeStorage larger(backend, kind_, rule_, std::max(count, slack));
  copy_bytes(backend, &larger.arrays_.header->domain_serial, &header->domain_serial, sizeof(Index));
  replace_with(std::move(larger));
}

template <class Backend>
TreeHeader TreeStorage<Backend>::read_header(const Backend& backend) const {
  const TreeHeader header = download(backend, arrays().header);
  faults_.throw_any(backend);
  return header;
}

template <class Backend>
void TreeStorage<Backend>::begin_change(const Backend& backend, bool is_rebuild) {
  faults_.route_to(backend);
  if (!is_rebuild || !rebuilds_) return;
  ++*rebuilds_;
  if (is_capturing(backend)) rebuilds_.reset();
}

template <class Backend>
const TreeArrays& TreeStorage<Backend>::arrays() const {
  if (block_.bytes() == 0) throw InputError("the tree was moved from");
  return arrays_;
}

template class TreeStorage<Cpu>;
#ifdef MORTREE_HAS_CUDA
template class TreeStorage<Cuda>;
#endif

}  // namespace mortree::detail
