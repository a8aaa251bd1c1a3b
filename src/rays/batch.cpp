#include "rays/batch.hpp"

namespace mortree::detail {
namespace {

// `flatten` inlines all of the work, so that it is compiled for this instruction set.
#if defined(__x86_64__)
template <class Trace>
__attribute__((target("avx2,bmi,bmi2,popcnt"), flatten)) void trace_with_avx2(const Trace& trace,
                                                                              std::size_t begin,
                                                                              std::size_t end) {
  for (std::size_t i = begin; i < end; ++i) trace(static_cast<Index>(i));
}
#endif

}  // namespace

template <class Backend, class View, class Output>
void trace_built_in(const Backend& backend, const View& view,
                    SpanOn<const RayInto<View>, Backend> rays, const Output& output,
                    std::uint32_t mask) {
#if defined(__x86_64__)
  if constexpr (may_be_plain_mesh<View, Output>) {
    if (view.template holds<Triangle3f>() && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("bmi2")) {
      const TracePlainly<RayBvhView<Triangle3f>, Output> trace{view.template as<Triangle3f>(),
                                                               rays.data(), output, mask};
      return for_each_chunk(backend, rays.size(), 32, [&](std::size_t begin, std::size_t end) {
        trace_with_avx2(trace, begin, end);
      });
    }
  }
#endif
  for_each(backend, rays.size(), TracePlainly<View, Output>{view, rays.data(), output, mask});
}

MORTREE_INSTANTIATE_TRACES(Cpu)

}  // namespace mortree::detail
