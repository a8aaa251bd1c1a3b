#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <list>
#include <mutex>
#include <string>
#include <utility>

// The smallest of profilers. NVTX loads the library that NVTX_INJECTION64_PATH names at its first
// call, and lets it fill in a table of callbacks. These write "name(" for the start of a range in
// the domain "mortree", and ")" for its end. support/ranges.hpp reads that.
namespace {

struct Recording {
  std::mutex mutex;
  std::list<std::string> domains;  ///< A domain's handle is the address of its name.
  std::string ranges;
};

Recording& recording() {
  static Recording only;
  return only;
}

int note(nvtxDomainHandle_t domain, const std::string& text) {
  const std::lock_guard lock(recording().mutex);
  if (domain != nullptr && *reinterpret_cast<const std::string*>(domain) == "mortree") {
    recording().ranges += text;
  }
  return 0;
}

nvtxDomainHandle_t create_domain(const char* name) {
  const std::lock_guard lock(recording().mutex);
  return reinterpret_cast<nvtxDomainHandle_t>(&recording().domains.emplace_back(name));
}

int push_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* range) {
  const bool has_text = range->messageType == NVTX_MESSAGE_TYPE_ASCII;
  return note(domain, std::string(has_text ? range->message.ascii : "?") + "(");
}

int pop_range(nvtxDomainHandle_t domain) { return note(domain, ")"); }

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size) == 0) return 0;
  *table[NVTX_CBID_CORE2_DomainCreateA] = reinterpret_cast<NvtxFunctionPointer>(create_domain);
  *table[NVTX_CBID_CORE2_DomainRangePushEx] = reinterpret_cast<NvtxFunctionPointer>(push_range);
  *table[NVTX_CBID_CORE2_DomainRangePop] = reinterpret_cast<NvtxFunctionPointer>(pop_range);
  return 1;
}

/// Hands over what has been written since the last call.
extern "C" void mortree_take_ranges(std::string& ranges) {
  const std::lock_guard lock(recording().mutex);
  ranges = std::exchange(recording().ranges, {});
}
