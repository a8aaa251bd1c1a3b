#include "sample_kernel.hpp"

namespace mortree::cli {

template void sample_pixels(const Cpu&, const Shot<float>&, Index, Span<SampleSum, Host>);
template void sample_pixels(const Cpu&, const Shot<double>&, Index, Span<SampleSum, Host>);

}  // namespace mortree::cli
