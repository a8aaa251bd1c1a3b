#include "mesh/closest.hpp"

// The CPU's closest points: a lone walk for each query, in the order of the curve.
namespace mortree::detail {

template <class T>
void find_closest(const Cpu& backend, const ClosestJob<T, Host>& job) {
  for_each_chunk(backend, job.queries.size(), 32, [&](std::size_t begin, std::size_t end) {
    // The last answer is nearly right for the next query, and prunes from the start.
    Index last_slot = no_id;
    for (std::size_t i = begin; i < end; ++i) {
      const Index row = job.queries.row(static_cast<Index>(i));
      const Vec<T, 3> point = job.queries.points[row];
      NearestTriangle<T> nearest{job.squared_radius};
      if (within_limit(point)) {
        if (last_slot != no_id) nearest.try_slot(job.tree, point, last_slot);
        find_nearest_triangle(job.tree, point, nearest);
        last_slot = nearest.slot;
      }
      job.write(row, point, nearest);
    }
  });
}

MORTREE_INSTANTIATE_CLOSEST(Cpu, float)
MORTREE_INSTANTIATE_CLOSEST(Cpu, double)

}  // namespace mortree::detail
