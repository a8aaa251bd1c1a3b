#include "rays/batch.hpp"

#include <algorithm>
#include <cfloat>

#include <mortree/detail/core/warp.cuh>

// The first hits of many rays on a float mesh, by persistent warps (after Aila and Laine 2009,
// "Understanding the Efficiency of Ray Traversal on GPUs").
//
// Rays differ widely in their number of steps, so a warp claims them from a shared counter, and
// gives new ones to its idle lanes whenever too few are busy. In between, all lanes open a node
// together, and then test slots for as long as more than a third of the busy ones have one.
//
// Each ray makes the walk of WideWalk and keeps the least (t, id), so its answer does not depend on
// its lane or its neighbours. The kernel is bound by the instructions that it issues, and sorting
// the rays first gains nothing.
namespace mortree::detail {
namespace {

constexpr unsigned threads = 128;
constexpr int mesh_blocks = card::resident_blocks(7, threads);

/// The rays that a warp claims at once.
constexpr unsigned claim_size = 64;

/// With fewer lanes at work than this, a warp stops to give the others new rays.
constexpr int fewest_busy = 23;

struct MeshJob {
  RayBvhView<Triangle3f> mesh;
  const Ray3f* rays;
  FirstHits<float> output;
};

/// One lane's ray. It finds what HitSearch does, a step at a time.
class MeshRay {
 public:
  __device__ bool is_busy() const { return !way_.is_over(); }
  __device__ bool has_slot() const { return way_.has_slot(); }

  __device__ void start(const MeshJob& job, Index index) {
    const Ray3f ray = job.rays[index];
    const PreparedRay<float, 3> prepared(ray);
    way_ = {job.mesh.tree, ray};
    if (!prepared.is_valid()) way_.stop();
    sheared_ = {ray, prepared};
    index_ = index;
    tmin_ = ray.tmin;
    // An infinite t is no hit.
    best_ = {no_id, lesser(ray.tmax, FLT_MAX), 0, 0};
  }

  template <bool Turns>
  __device__ void open_node(const MeshJob& job, WideStack& stack) {
    if (way_.has_node() && !way_.has_slot()) way_.open_node<Turns>(job.mesh.tree, stack, best_.t);
  }

  __device__ void test_slot(const MeshJob& job) {
    const auto* slots = job.mesh.slots;
    const Index slot = way_.take_slot();
    Crossing<float> found;
    if (!sheared_.crosses(slots[slot], found)) return;
    if (!(tmin_ <= found.depth && found.depth <= best_.t)) return;
    const bool ties = found.depth == best_.t && best_.id != no_id;
    if (ties && slots[best_.id].id() < slots[slot].id()) return;
    best_ = {slot, found.depth, found.u, found.v};
    if (job.output.flags != nullptr) way_.stop();
  }

  /// Writes the answer of the lane's last ray, if that is still to do.
  __device__ void finish(const MeshJob& job) {
    if (index_ == no_id) return;
    SurfaceHit<float> hit;
    if (best_.id != no_id) {
      const auto& slot = job.mesh.slots[best_.id];
      hit = {no_id, slot.id(), best_.t, best_.u, best_.v};
      if (job.output.full != nullptr) hit = with_surface(hit, slot.shape(), job.rays[index_]);
    }
    job.output.write(index_, hit);
    index_ = no_id;
  }

 private:
  WideWalk<float> way_;
  TriangleRay<float> sheared_;
  Hit<float> best_;  ///< Its `id` holds the slot, not the triangle's id.
  float tmin_;
  Index index_ = no_id;  ///< The ray's position in the caller's array.
};

template <bool Turns>
__global__ void __launch_bounds__(threads, mesh_blocks)
    trace_mesh(MeshJob job, unsigned count, unsigned* claimed) {
  WideStack stack;
  MeshRay own;
  // The rays that the warp has claimed and not yet handed out.
  unsigned next = 0;
  unsigned end = 0;
  while (true) {
    if (next >= end && end < count) {
      if (lane() == 0) next = atomicAdd(claimed, claim_size);
      next = __shfl_sync(all_lanes, next, 0);
      end = lesser(count, next + claim_size);
    }
    const unsigned idle = __ballot_sync(all_lanes, !own.is_busy());
    if (!own.is_busy()) {
      own.finish(job);
      const unsigned index = next + lanes_below(idle);
      if (index < end) own.start(job, static_cast<Index>(index));
    }
    if (next >= end && idle == all_lanes) return;
    next += __popc(idle);

    const int enough = next >= end && end == count ? 1 : fewest_busy;
    int busy = 0;
    do {
      own.open_node<Turns>(job, stack);
      while (true) {
        busy = __popc(__ballot_sync(all_lanes, own.is_busy()));
        if (3 * __popc(__ballot_sync(all_lanes, own.has_slot())) <= busy) break;
        if (own.has_slot()) own.test_slot(job);
      }
    } while (busy >= enough);
  }
}

void launch(const Cuda& backend, const MeshJob& job, std::size_t count, bool turns) {
  if (count == 0) return;
  const auto lock = lock_scratch(backend);
  auto* claimed = scratch_array<unsigned>(backend, Scratch::primitive, 1);
  zero_bytes(backend, claimed, sizeof(unsigned));
  const auto resident =
      std::size_t{mesh_blocks} * static_cast<std::size_t>(Access::multiprocessors(backend));
  const auto blocks =
      static_cast<unsigned>(std::min(count / (threads / 32 * claim_size) + 1, resident));
  const auto kernel = turns ? trace_mesh<true> : trace_mesh<false>;
  kernel<<<blocks, threads, 0, stream_of(backend)>>>(job, static_cast<unsigned>(count), claimed);
  check_launch("trace_mesh");
}

template <class T>
bool may_have_slivers(const Geometry<T>& geometry) {
  return holds<Triangle<T, 3>>(geometry) && geometry.anchor->may_have_slivers;
}
template <class T>
bool may_have_slivers(const SceneView<T>& scene) {
  return scene.may_have_slivers;
}

}  // namespace

template <class Backend, class View, class Output>
void trace_built_in(const Backend& backend, const View& view,
                    SpanOn<const RayFor<View>, Backend> rays, const Output& output,
                    std::uint32_t mask) {
  // The host cannot know what a graph's replays will trace.
  const bool turns = may_have_slivers(view) || is_capturing(backend);
  if constexpr (may_be_plain_mesh<View, Output>) {
    if (holds<Triangle3f>(view))
      return launch(backend, {view_as<Triangle3f>(view), rays.data(), output}, rays.size(), turns);
  }
  if (turns) {
    return for_each(backend, rays.size(),
                    TracePlainly<View, Output, TurnedRayOptions>{view, rays.data(), output, mask});
  }
  for_each(backend, rays.size(), TracePlainly<View, Output>{view, rays.data(), output, mask});
}

MORTREE_INSTANTIATE_TRACES(Cuda)

}  // namespace mortree::detail
