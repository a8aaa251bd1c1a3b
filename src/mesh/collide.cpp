#include "mesh/collide.hpp"

namespace mortree::detail {

template <PairTest Test, class T, int D>
void walk_pairs(const Cpu& backend, const PairPass<Test, T, D, Host>& job) {
  CpuBudget budgets(job.overruns.plan, job.search.other.header->count, job.hulls.have_room());
  const auto rows = static_cast<std::size_t>(job.search.rows);
  if constexpr (Test == PairTest::triangles) {
    budgets.sample(static_cast<const Triangle<T, 3>*>(job.search.other.primitives), rows);
  }
  for_each_chunk(
      backend, rows, 32, [&](std::size_t begin, std::size_t end) __attribute__((flatten)) {
        // In a copy, the job stays in registers while the rows are written.
        const auto own = job;
        bool has_overrun = false;
        for (std::size_t slot = begin; slot < end; ++slot) {
          const Index budget = budgets.next(has_overrun && slot % 32 != 0);
          const Index spent = own.walk_row(static_cast<Index>(slot), budget);
          has_overrun = spent > budget;
          if (!own.pass.fills()) budgets.spend(spent);
        }
      });
}

MORTREE_INSTANTIATE_PAIRS(Cpu)

}  // namespace mortree::detail
