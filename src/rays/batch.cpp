#include "rays/batch.hpp"

namespace mortree::detail {

template <class Backend, class View, class Output>
void trace_built_in(const Backend& backend, const View& view,
                    SpanOn<const RayInto<View>, Backend> rays, const Output& output,
                    std::uint32_t mask) {
  if constexpr (may_be_plain_mesh<View, Output>) {
    if (holds<Triangle3f>(view)) {
      using Trace = TracePlainly<RayBvhView<Triangle3f>, Output>;
      return for_each(backend, rays.size(),
                      Trace{view_as<Triangle3f>(view), rays.data(), output, mask});
    }
  }
  for_each(backend, rays.size(), TracePlainly<View, Output>{view, rays.data(), output, mask});
}

MORTREE_INSTANTIATE_TRACES(Cpu)

}  // namespace mortree::detail
