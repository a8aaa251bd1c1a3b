#include "build/fit.hpp"

#include <algorithm>

#include "build/block_merge.cuh"
#include "instantiate.hpp"

namespace mortree::detail {
namespace {

constexpr int subtree_threads = 256;
constexpr int nodes_per_thread = 2;

/// A subtree's arrays in a block's shared memory.
template <class Primitive>
struct Subtree {
  Primitive* primitives;
  BoxOf<Primitive>* boxes;
  RadixNode* links;  ///< Relative to the subtree, with one more at the end.
  bool* is_fitted;

  MORTREE_HOST_DEVICE static std::size_t node_room(Index size, LeafRule rule) {
    return static_cast<std::size_t>(2 * (size / rule.fewest));
  }
  static std::size_t bytes(Index size, LeafRule rule) {
    return static_cast<std::size_t>(size) * sizeof(Primitive) +
           node_room(size, rule) * (sizeof(BoxOf<Primitive>) + sizeof(RadixNode) + sizeof(bool));
  }
  __device__ Subtree(void* memory, Index size, LeafRule rule)
      : primitives(static_cast<Primitive*>(memory)),
        boxes(reinterpret_cast<BoxOf<Primitive>*>(primitives + size)),
        links(reinterpret_cast<RadixNode*>(boxes + node_room(size, rule))),
        is_fitted(reinterpret_cast<bool*>(links + node_room(size, rule))) {}
};

template <class Input, class Primitive>
__device__ void gather_primitives(const FitJob<Input>& job, Index first, Index size,
                                  Primitive* staged) {
  constexpr int batch = largest_subtree<Primitive> / subtree_threads;
  const auto thread = static_cast<Index>(threadIdx.x);
  Index ids[batch];
  Loaded<Primitive> loaded[batch];
#pragma unroll
  for (int k = 0; k < batch; ++k) {
    const Index i = k * subtree_threads + thread;
    if (i < size) ids[k] = job.ids[first + i];
  }
#pragma unroll
  for (int k = 0; k < batch; ++k) {
    if (k * subtree_threads + thread < size) loaded[k] = load(job.input, ids[k]);
  }
#pragma unroll
  for (int k = 0; k < batch; ++k) {
    const Index i = k * subtree_threads + thread;
    if (i >= size) break;
    staged[i] = loaded[k].primitive;
    job.accept(loaded[k], first + i, ids[k]);
  }
}

/// Leaves first, then in each round every node whose children are done.
template <class Primitive>
__device__ void fit_in_shared(const Subtree<Primitive>& subtree, Index node_count) {
  const auto thread = static_cast<Index>(threadIdx.x);
  Index right_child[nodes_per_thread];  // Zero once the node is fitted.
#pragma unroll
  for (int k = 0; k < nodes_per_thread; ++k) {
    const Index node = k * subtree_threads + thread;
    right_child[k] = 0;
    if (node >= node_count) continue;
    const RadixNode link = subtree.links[node];
    const RadixNode next = subtree.links[node + 1];
    subtree.is_fitted[node] = link.skip == node + 1;
    if (link.skip != node + 1) {
      right_child[k] = next.skip;
      continue;
    }
    auto box = BoxOf<Primitive>::empty();
    for (Index slot = link.first; slot < next.first; ++slot) {
      box = merged(box, bounds(subtree.primitives[slot]));
    }
    subtree.boxes[node] = box;
  }

  while (__syncthreads_or(thread == 0 && right_child[0] != 0)) {
    bool is_ready[nodes_per_thread];
#pragma unroll
    for (int k = 0; k < nodes_per_thread; ++k) {
      is_ready[k] = right_child[k] != 0 && subtree.is_fitted[k * subtree_threads + thread + 1] &&
                    subtree.is_fitted[right_child[k]];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < nodes_per_thread; ++k) {
      if (!is_ready[k]) continue;
      const Index node = k * subtree_threads + thread;
      subtree.boxes[node] = merged(subtree.boxes[node + 1], subtree.boxes[right_child[k]]);
      subtree.is_fitted[node] = true;
      right_child[k] = 0;
    }
  }
}

template <class Input>
__global__ void __launch_bounds__(subtree_threads) fit_subtrees(FitJob<Input> job) {
  using Primitive = typename Input::Primitive;
  using T = ScalarOf<Primitive>;
  extern __shared__ uint4 shared_memory[];
  const Subtree<Primitive> subtree(shared_memory, job.subtree_size, job.rule);
  const auto thread = static_cast<Index>(threadIdx.x);
  const Offset crown_size = job.tree.header->crown_size;
  if (blockIdx.x == gridDim.x - 1 && thread == 0) job.close();
  if (!job.has_work()) return;

  for (Offset entry = blockIdx.x; entry < crown_size; entry += gridDim.x) {
    const Index root = job.tree.crown[entry];
    const RadixNode top = job.links[root];
    const Index size = job.links[top.skip].first - top.first;
    if (size > job.subtree_size) {
      // An empty box tells `fit_crown` nothing wrong about this node.
      if (thread == 0) job.nodes()[root] = {BoxOf<Primitive>::empty(), top.skip, top.first};
      continue;
    }
    const Index node_count = top.skip - root;
    RadixNode links[nodes_per_thread];
#pragma unroll
    for (int k = 0; k < nodes_per_thread; ++k) {
      const Index node = k * subtree_threads + thread;
      if (node <= node_count) links[k] = job.links[root + node];
    }
    gather_primitives(job, top.first, size, subtree.primitives);
#pragma unroll
    for (int k = 0; k < nodes_per_thread; ++k) {
      const Index node = k * subtree_threads + thread;
      if (node <= node_count)
        subtree.links[node] = {links[k].skip - root, links[k].first - top.first};
    }
    __syncthreads();

    // Scalar by scalar, so that a warp writes whole sectors.
    constexpr Index scalars = sizeof(Primitive) / sizeof(T);
    auto* slots = reinterpret_cast<T*>(job.primitives() + top.first);
    for (Index i = thread; i < size * scalars; i += subtree_threads) {
      slots[i] = reinterpret_cast<const T*>(subtree.primitives)[i];
    }

    fit_in_shared(subtree, node_count);
#pragma unroll
    for (int k = 0; k < nodes_per_thread; ++k) {
      const Index node = k * subtree_threads + thread;
      if (node < node_count) {
        job.nodes()[root + node] = {subtree.boxes[node], links[k].skip, links[k].first};
      }
    }
    __syncthreads();
  }
}

constexpr int crown_threads = 512;
constexpr int crown_warps = crown_threads / 32;

/// A node's box is the union of the crown entries that follow it, up to its skip link. So all of
/// the crown is fitted at once, where climbing it would take a trip to memory for each level.
/// Entries above the subtrees hold an empty box or their final one; either leaves the union as is.
template <class T, int D>
struct Crown {
  Node<T, D>* nodes;
  const Index* entries;
  Offset size;

  __device__ Index node_at(Offset entry) const { return entry < size ? entries[entry] : max_count; }

  /// This thread's share, of `threads` in all.
  __device__ Box<T, D> merge_below(Offset entry, Index skip, int thread, int threads) const {
    constexpr int batch = 4;
    auto box = Box<T, D>::empty();
    for (Offset next = entry + 1 + thread;; next += batch * threads) {
      Index below[batch];
#pragma unroll
      for (int k = 0; k < batch; ++k) below[k] = node_at(next + k * threads);
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        const Node<T, D> node = nodes[below[k] < skip ? below[k] : skip];
        if (below[k] < skip) box = merged(box, node.box);
      }
      if (below[batch - 1] >= skip) return box;
    }
  }
};

template <class T, int D>
__global__ void __launch_bounds__(crown_threads) fit_crown(TreeArrays tree) {
  using WarpMerge = cub::WarpReduce<Box<T, D>>;
  constexpr Offset most_for_a_warp = 384;
  __shared__ typename WarpMerge::TempStorage warp_storage[crown_warps];
  __shared__ bool needs_block[crown_warps];
  const Crown<T, D> crown{static_cast<Node<T, D>*>(tree.nodes), tree.crown,
                          tree.header->crown_size};
  const auto thread = static_cast<int>(threadIdx.x);
  const int warp = thread / 32;

  // The largest nodes stand side by side, so neighbouring entries go to different blocks.
  for (Offset first = blockIdx.x; first < crown.size; first += Offset{gridDim.x} * crown_warps) {
    const Offset entry = first + Offset{gridDim.x} * warp;
    bool is_large = false;
    if (entry < crown.size) {
      const Index node = crown.entries[entry];
      const Index next = crown.node_at(entry + 1);
      const Index far = crown.node_at(entry + most_for_a_warp);
      const Index skip = crown.nodes[node].skip;
      is_large = far < skip;
      if (next < skip && !is_large) {
        const Box<T, D> box = WarpMerge(warp_storage[warp])
                                  .Reduce(crown.merge_below(entry, skip, thread % 32, 32), Merge{});
        if (thread % 32 == 0) crown.nodes[node].box = box;
      }
    }
    if (thread % 32 == 0) needs_block[warp] = is_large;
    if (__syncthreads_or(is_large) == 0) continue;

    for (int owner = 0; owner < crown_warps; ++owner) {
      if (needs_block[owner]) {
        const Offset large = first + Offset{gridDim.x} * owner;
        Node<T, D>& node = crown.nodes[crown.entries[large]];
        const Box<T, D> box =
            block_merge<crown_threads>(crown.merge_below(large, node.skip, thread, crown_threads));
        if (thread == 0) node.box = box;
      }
      __syncthreads();
    }
  }
}

}  // namespace

template <class Input>
void fit_boxes(const Cuda& backend, const FitJob<Input>& job) {
  using Primitive = typename Input::Primitive;
  // About one block for each entry of a usual crown. The kernels loop over any more.
  const auto entries =
      static_cast<unsigned>(4 * job.input.size() / static_cast<std::size_t>(job.subtree_size) + 1);
  fit_subtrees<<<entries, subtree_threads, Subtree<Primitive>::bytes(job.subtree_size, job.rule),
                 backend.stream()>>>(job);
  check_launch("fit_subtrees");
  fit_crown<ScalarOf<Primitive>, Primitive::dimensions>
      <<<entries / crown_warps + 1, crown_threads, 0, backend.stream()>>>(job.tree);
  check_launch("fit_crown");
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_FIT, Cuda)

}  // namespace mortree::detail
