#include <mortree/detail/core/profile.hpp>

// NVTX comes with the CUDA toolkit, but conda's smallest set of packages leaves it out.
#if defined(MORTREE_HAS_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

namespace mortree::detail {
namespace {

thread_local int open_ranges = 0;

nvtxDomainHandle_t profile_domain() {
  static const nvtxDomainHandle_t domain = nvtxDomainCreateA("mortree");
  return domain;
}

}  // namespace

ProfileRange::ProfileRange(const char* call) {
  if (open_ranges++ > 0) return;
  nvtxEventAttributes_t range{};
  range.version = NVTX_VERSION;
  range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  range.messageType = NVTX_MESSAGE_TYPE_ASCII;
  range.message.ascii = call;
  nvtxDomainRangePushEx(profile_domain(), &range);
}

ProfileRange::~ProfileRange() {
  if (--open_ranges == 0) nvtxDomainRangePop(profile_domain());
}

}  // namespace mortree::detail
#else
namespace mortree::detail {

ProfileRange::ProfileRange(const char* /*call*/) {}
ProfileRange::~ProfileRange() = default;

}  // namespace mortree::detail
#endif
