#include "mesh/closest.hpp"

#include "mesh/closest_overruns.hpp"

// The CPU's closest points: a lone walk for each query, in the order of the curve.
namespace mortree::detail {

template <class T>
void find_closest(const Cpu& backend, const ClosestJob<T, Host>& job) {
  if (job.queries.size() == 0) return;
  const auto rest = laid_out_scratch(backend, Scratch::result, [&](Arena& arena) {
    return FinishClosest<T, Host>::laid_out(arena, job, phase_threads(backend));
  });
  *rest.overruns.plan = {};
  CpuBudget budgets(rest.overruns.plan, job.tree.size(), rest.hulls.have_room());
  budgets.sample(job.tree.primitives, job.queries.size());

  for_each_chunk(
      backend, job.queries.size(),
      32, [&](std::size_t begin, std::size_t end) __attribute__((flatten)) {
        // The last answer is nearly right for the next query, and prunes from the start.
        Index last_slot = no_id;
        Index left = 0;
        for (std::size_t i = begin; i < end; ++i) {
          const Index row = job.queries.row(static_cast<Index>(i));
          const Vec<T, 3> point = job.queries.points[row];
          NearestTriangle<T> nearest{job.squared_radius};
          if (within_limit(point)) {
            if (last_slot != no_id) nearest.try_slot(job.tree, point, last_slot);
            const Index budget = left = budgets.next(left < 0 && i % 32 != 0);
            find_nearest_triangle(job.tree, point, nearest,
                                  [&](Index /*node*/) { return --left >= 0; });
            budgets.spend(budget - left);
            last_slot = nearest.slot;
            if (left < 0) {
              rest.overruns.rounds[0].add({row, nearest.squared_distance});
              continue;
            }
          }
          job.write(row, point, nearest);
        }
      });
  run_phases(backend, rest.overruns.plan->counters, rest);
}

MORTREE_INSTANTIATE_CLOSEST(Cpu, float)
MORTREE_INSTANTIATE_CLOSEST(Cpu, double)

}  // namespace mortree::detail
