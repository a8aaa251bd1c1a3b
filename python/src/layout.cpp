#include "layout.hpp"

namespace mortree::python {

template <class Backend, class Pass>
void run_pass(const Backend& backend, std::size_t count, const Pass& pass) {
  detail::for_each_chunk(backend, count, 4096, [&](std::size_t begin, std::size_t end) {
    const Pass own = pass;  // No store can change a copy, so its fields stay in registers.
    for (std::size_t i = begin; i < end; ++i) own(i);
  });
}

MORTREE_INSTANTIATE_PASSES(Cpu)

}  // namespace mortree::python
