#pragma once

namespace mortree::detail {

/// Shows a public call in a profiler: an NVTX range in the domain "mortree", for as long as this
/// object lives. The calls that the library makes within it get no range of their own.
class ProfileRange {
 public:
  explicit ProfileRange(const char* call);
  ProfileRange(const ProfileRange&) = delete;
  ProfileRange& operator=(const ProfileRange&) = delete;
  ~ProfileRange();
};

}  // namespace mortree::detail
