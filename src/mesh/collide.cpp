#include "mesh/collide.hpp"

namespace mortree::detail {

template <PairTest Test, class T, int D>
void walk_pairs(const Cpu& backend, const PairPass<Test, T, D, Host>& job) {
  CpuBudget budgets(job.overruns.plan, job.search.other.header->count, job.hulls.have_room());
  const auto rows = static_cast<std::size_t>(job.search.rows);
  for_each_chunk(backend, rows, 32, [&](std::size_t begin, std::size_t end) {
    Index left = 0;
    for (std::size_t slot = begin; slot < end; ++slot) {
      const Index budget = budgets.next(left < 0 && slot % 32 != 0);
      left = job.walk_row(static_cast<Index>(slot), budget);
      if (!job.pass.fills()) budgets.spend(budget - left);
    }
  });
}

MORTREE_INSTANTIATE_PAIRS(Cpu)

}  // namespace mortree::detail
