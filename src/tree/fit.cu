#include "tree/fit.hpp"

#include <algorithm>

#include "shapes/instantiate.hpp"
#include "tree/fit_crown.cuh"

// The GPU's fit. The crown cuts the tree into subtrees that fit a block's shared memory, and one
// block takes each. It gathers the subtree's primitives, writes them out in slot order, bounds its
// leaves, and then fits in rounds each inner node whose children are done. fit_crown.cuh does the
// nodes above.
//
// A subtree's nodes and slots are both consecutive, and no other block touches them, so there are
// no atomics, and only the gather's reads are scattered.
namespace mortree::detail {
namespace {

constexpr int subtree_threads = 256;
constexpr int most_nodes = 512;
constexpr int nodes_per_thread = most_nodes / subtree_threads;

/// The kernel mostly waits for scattered reads, so registers are traded for more blocks.
template <class Primitive>
constexpr int resident_blocks = card::resident_blocks(sizeof(ScalarOf<Primitive>) == 4 ? 6 : 4,
                                                      subtree_threads);

/// Shared memory holds the primitives first and the nodes after them, in a build with their ids.
/// Whatever it leaves is cache, which limits how many scattered reads can be in flight.
template <class Input, class Primitive = typename Input::Primitive>
std::size_t shared_bytes(const FitJob<Input>& job) {
  const auto size = static_cast<std::size_t>(job.subtree_size);
  const std::size_t nodes = 2 * (size / static_cast<std::size_t>(job.rule.fewest));
  return std::max(size * (sizeof(Primitive) + (job.is_refit() ? 0 : sizeof(Index))),
                  nodes * sizeof(BoxOf<Primitive>) + most_nodes * (2 + sizeof(Index)));
}

template <class Input, class Primitive>
__device__ void gather_primitives(const FitJob<Input>& job, Index first, Index size,
                                  Primitive* staged, Index* staged_ids) {
  constexpr int reads_in_flight = largest_subtree<Primitive> / subtree_threads;
  const auto thread = static_cast<Index>(threadIdx.x);
  Index ids[reads_in_flight];
  Loaded<Primitive> loaded[reads_in_flight];
#pragma unroll
  for (int k = 0; k < reads_in_flight; ++k) {
    const Index i = k * subtree_threads + thread;
    if (i < size) ids[k] = job.ids[first + i];
  }
#pragma unroll
  for (int k = 0; k < reads_in_flight; ++k) {
    const Index i = k * subtree_threads + thread;
    if (i < size) loaded[k] = load(job.input, job.source(first + i, ids[k]));
  }
#pragma unroll
  for (int k = 0; k < reads_in_flight; ++k) {
    const Index i = k * subtree_threads + thread;
    if (i >= size) break;
    staged[i] = loaded[k].primitive;
    if (!job.is_refit()) staged_ids[i] = ids[k];
    job.accept(loaded[k], first + i, ids[k]);
  }
}

/// One of a thread's nodes.
template <class Primitive>
struct OwnNode {
  RadixNode link, next;
  BoxOf<Primitive> box;
  Index least_id;  ///< Means nothing in a refit.
};

/// Given the leaves, fits in each round every node whose children are done.
template <class Primitive>
__device__ void fit_inner_nodes(OwnNode<Primitive> (&own)[nodes_per_thread], Index root,
                                Index node_count, void* shared) {
  // A round reads one array of flags and writes the other, so it needs only one barrier.
  auto* was_fitted = static_cast<bool*>(shared);
  auto* is_fitted = was_fitted + most_nodes;
  auto* least_ids = reinterpret_cast<Index*>(is_fitted + most_nodes);
  auto* boxes = reinterpret_cast<BoxOf<Primitive>*>(least_ids + most_nodes);
  const auto thread = static_cast<Index>(threadIdx.x);

  bool waits[nodes_per_thread];
#pragma unroll
  for (int k = 0; k < nodes_per_thread; ++k) {
    const Index node = k * subtree_threads + thread;
    waits[k] = node < node_count && own[k].link.skip != root + node + 1;
    was_fitted[node] = !waits[k];
    least_ids[node] = own[k].least_id;
    if (node < node_count && !waits[k]) boxes[node] = own[k].box;
  }
  while (__syncthreads_or(thread == 0 && waits[0])) {
#pragma unroll
    for (int k = 0; k < nodes_per_thread; ++k) {
      const Index node = k * subtree_threads + thread;
      if (node >= node_count) break;
      const Index right = own[k].next.skip - root;
      if (waits[k] && was_fitted[node + 1] && was_fitted[right]) {
        boxes[node] = merged(boxes[node + 1], boxes[right]);
        least_ids[node] = lesser(least_ids[node + 1], least_ids[right]);
        waits[k] = false;
      }
      is_fitted[node] = !waits[k];
    }
    bool* const older = was_fitted;
    was_fitted = is_fitted;
    is_fitted = older;
  }
#pragma unroll
  for (int k = 0; k < nodes_per_thread; ++k) {
    const Index node = k * subtree_threads + thread;
    if (node < node_count) own[k].box = boxes[node];
    own[k].least_id = least_ids[node];
  }
}

template <class Input>
__device__ void fit_subtree(const FitJob<Input>& job, Offset entry) {
  using Primitive = typename Input::Primitive;
  using T = ScalarOf<Primitive>;
  extern __shared__ uint4 shared_memory[];
  auto* staged = reinterpret_cast<Primitive*>(shared_memory);
  auto* staged_ids = reinterpret_cast<Index*>(staged + job.subtree_size);
  const auto thread = static_cast<Index>(threadIdx.x);
  // A subtree ends where the next entry starts. Knowing that lets both links be read at once.
  // A node above the subtrees is followed by its left child, and so gets no slots.
  const TreeHeader& header = *job.tree.header;
  const Index root = job.tree.crown[entry];
  const Index next =
      entry + 1 < header.crown_size ? job.tree.crown[entry + 1] : 2 * header.leaf_count - 1;
  const RadixNode top = job.tree.links[root];
  const Index size = job.tree.links[next].first - top.first;
  if (size == 0) {
    // What it has from the last fit would stay in the unions of `fit_crown`.
    if (thread == 0) job.nodes()[root] = {BoxOf<Primitive>::empty(), top.skip, top.first};
    if (thread == 0) job.tree.least_ids[root] = max_count;
    return;
  }
  const Index node_count = top.skip - root;

  gather_primitives(job, top.first, size, staged, staged_ids);
  OwnNode<Primitive> own[nodes_per_thread];
#pragma unroll
  for (int k = 0; k < nodes_per_thread; ++k) {
    const Index node = root + lesser(k * subtree_threads + thread, node_count - 1);
    own[k].link = job.tree.links[node];
    own[k].next = job.tree.links[node + 1];
  }

  __syncthreads();

  // Scalar by scalar from the start of a cache line, so that a warp writes whole sectors.
  constexpr Index scalars = sizeof(Primitive) / sizeof(T);
  auto* slots = reinterpret_cast<T*>(job.primitives() + top.first);
  const auto lead = static_cast<Index>(reinterpret_cast<std::uintptr_t>(slots) % 128 / sizeof(T));
  for (Index i = thread - lead; i < size * scalars; i += subtree_threads) {
    if (i >= 0) slots[i] = reinterpret_cast<const T*>(staged)[i];
  }

#pragma unroll
  for (int k = 0; k < nodes_per_thread; ++k) {
    own[k].box = BoxOf<Primitive>::empty();
    own[k].least_id = max_count;
    if (own[k].link.skip - root != k * subtree_threads + thread + 1) continue;
    const Index end = own[k].next.first - top.first;
    for (Index i = own[k].link.first - top.first; i < end; ++i) {
      own[k].box = merged(own[k].box, bounds(staged[i]));
      if (!job.is_refit()) own[k].least_id = lesser(own[k].least_id, staged_ids[i]);
    }
  }
  __syncthreads();

  fit_inner_nodes(own, root, node_count, shared_memory);
#pragma unroll
  for (int k = 0; k < nodes_per_thread; ++k) {
    const Index node = k * subtree_threads + thread;
    if (node < node_count) {
      job.nodes()[root + node] = {own[k].box, own[k].link.skip, own[k].link.first};
      if (!job.is_refit()) job.tree.least_ids[root + node] = own[k].least_id;
    }
  }
}

template <class Input>
__device__ void fit_remaining(const FitJob<Input>& job, unsigned blocks) {
  for (Offset entry = blockIdx.x; entry < job.tree.header->crown_size; entry += blocks) {
    fit_subtree(job, entry);
    __syncthreads();
  }
}

/// The first `usual_entries` blocks take one entry each, and the others loop over any more. In a
/// loop, what the compiler hoists spills registers and costs a sixth of the time.
template <class Input>
__global__ void __launch_bounds__(subtree_threads, resident_blocks<typename Input::Primitive>)
    fit_subtrees(FitJob<Input> job, unsigned usual_entries) {
  const Offset crown_size = job.tree.header->crown_size;
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) job.close();
  if (!job.has_work() || blockIdx.x >= crown_size) return;
  if (blockIdx.x < usual_entries) return fit_subtree(job, blockIdx.x);
  fit_remaining(job, gridDim.x - usual_entries);
}

}  // namespace

template <class Input>
void fit_boxes(const Cuda& backend, const FitJob<Input>& job) {
  using Primitive = typename Input::Primitive;
  // Subtrees are usually at least half full, and make up half of the crown. Small inputs can
  // afford blocks for twice that, which clustered data needs.
  const auto half_full =
      static_cast<unsigned>(4 * job.input.size() / static_cast<std::size_t>(job.subtree_size) + 1);
  const unsigned entries = half_full + std::min(half_full, 4096U);
  const auto resident =
      static_cast<unsigned>(resident_blocks<Primitive> * Access::multiprocessors(backend));
  fit_subtrees<<<entries + std::min(half_full, resident), subtree_threads, shared_bytes(job),
                 stream_of(backend)>>>(job, entries);
  check_launch("fit_subtrees");
  fit_crown<ScalarOf<Primitive>, Primitive::dimensions>(backend, job.tree, entries);
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_FIT, Cuda)

}  // namespace mortree::detail
