#include "sample_kernel.hpp"

namespace mortree::cli {

template void sample_pixels(const Cuda&, const Shot<float>&, Index, Span<SampleSum, Device>);
template void sample_pixels(const Cuda&, const Shot<double>&, Index, Span<SampleSum, Device>);

}  // namespace mortree::cli
