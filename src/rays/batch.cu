#include "rays/batch.hpp"

#include <algorithm>
#include <cfloat>

#include "backend/warp.cuh"

namespace mortree::detail {
extern float tune[16];
namespace {

constexpr unsigned threads = 128;

/// The rays that a warp claims at once.
constexpr unsigned claim_size = 64;

/// One lane's ray.
class MeshRay {
 public:
  __device__ bool is_busy() const { return !way_.is_over(); }

  __device__ void start(const RayBvhView<Triangle3f>& mesh, const Ray3f* rays, Index index) {
    const Ray3f ray = rays[index];
    const PreparedRay<float, 3> prepared(ray);
    way_ = {mesh.tree, ray};
    if (!prepared.is_valid()) way_.stop();
    sheared_ = {ray, prepared};
    index_ = index;
    tmin_ = ray.tmin;
    best_ = {no_id, lesser(ray.tmax, FLT_MAX), 0, 0};
  }

  __device__ void open_node(const RayBvhView<Triangle3f>& mesh, WideStack& stack) {
    if (way_.has_node() && !way_.has_slot()) way_.open_node(mesh.tree, stack, best_.t);
  }

  __device__ bool has_slot() const { return way_.has_slot(); }

  __device__ void test_slot(const RayBvhView<Triangle3f>& mesh, bool takes_any) {
    const Index slot = way_.take_slot();
    Crossing<float> found;
    if (!sheared_.crosses(mesh.slots[slot], found)) return;
    if (!(tmin_ <= found.depth && found.depth <= best_.t)) return;
    if (found.depth == best_.t && best_.id != no_id &&
        mesh.slots[best_.id].id() < mesh.slots[slot].id())
      return;
    best_ = {slot, found.depth, found.u, found.v};
    if (takes_any) way_.stop();
  }

  __device__ void finish(const RayBvhView<Triangle3f>& mesh, const Ray3f* rays,
                         const FirstHits<float>& output) {
    if (index_ == no_id) return;
    RayHit<float> hit;
    if (best_.id != no_id) {
      hit = {no_id, mesh.slots[best_.id].id(), best_.t, best_.u, best_.v};
      if (output.full != nullptr)
        hit = with_surface(hit, mesh.slots[best_.id].shape(), rays[index_]);
    }
    output.write(index_, hit);
    index_ = no_id;
  }

 private:
  WideWalk<float> way_;
  TriangleRay<float> sheared_;
  Hit<float> best_;  ///< With the slot for its id.
  float tmin_;
  Index index_ = no_id;
};

/// Rays differ widely in their number of steps, so a warp gives new ones to its idle lanes once
/// there are enough of those to pay for the setup (Aila and Laine 2009, "Understanding the
/// Efficiency of Ray Traversal on GPUs"). That gains more than sorting the rays, and costs less.
template <int Blocks>
__global__ void __launch_bounds__(threads, Blocks)
    trace_mesh(RayBvhView<Triangle3f> mesh, const Ray3f* rays, unsigned count,
               FirstHits<float> output, unsigned* claimed, int fewest_busy, int share) {
  WideStack stack;
  MeshRay own;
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
      own.finish(mesh, rays, output);
      const unsigned index = next + __popc(idle & ((1U << lane()) - 1));
      if (index < end) own.start(mesh, rays, static_cast<Index>(index));
    }
    if (next >= end && idle == all_lanes) return;
    next += __popc(idle);

    const int enough = next >= end && end == count ? 1 : fewest_busy;
    int busy = 0;
    do {
      own.open_node(mesh, stack);
      while (true) {
        busy = __popc(__ballot_sync(all_lanes, own.is_busy()));
        if (share * __popc(__ballot_sync(all_lanes, own.has_slot())) <= busy) break;
        if (own.has_slot()) own.test_slot(mesh, output.flags != nullptr);
      }
    } while (busy >= enough);
  }
}

}  // namespace

template <class Backend, class View, class Output>
void trace_built_in(const Backend& backend, const View& view,
                    SpanOn<const RayInto<View>, Backend> rays, const Output& output,
                    std::uint32_t mask) {
  if constexpr (may_be_plain_mesh<View, Output>) {
    if (holds<Triangle3f>(view) && !rays.empty()) {
      const auto lock = lock_scratch(backend);
      auto* claimed = scratch_array<unsigned>(backend, Scratch::primitive, 1);
      zero_bytes(backend, claimed, sizeof(unsigned));
      const int blocks_per_multiprocessor = (int)tune[7];
      const auto blocks = std::min(
          rays.size() / (threads / 32 * claim_size) + 1,
          static_cast<std::size_t>(blocks_per_multiprocessor * Access::multiprocessors(backend)));
      (tune[7] == 6 ? trace_mesh<6>
       : tune[7] == 7
           ? trace_mesh<7>
           : trace_mesh<8>)<<<static_cast<unsigned>(blocks), threads, 0, backend.stream()>>>(
          view_as<Triangle3f>(view), rays.data(), static_cast<unsigned>(rays.size()), output,
          claimed, (int)tune[8], (int)tune[9]);
      return check_launch("trace_mesh");
    }
  }
  for_each(backend, rays.size(), TracePlainly<View, Output>{view, rays.data(), output, mask});
}

MORTREE_INSTANTIATE_TRACES(Cuda)

}  // namespace mortree::detail
