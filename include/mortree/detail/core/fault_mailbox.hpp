#pragma once

#include <functional>
#include <memory>

#include <mortree/detail/core/fault.hpp>

// The host's side of a FaultRecord. Every owner has one, and so has a back end, for its queries.
// A blocking call throws the faults of its back end, and of the owners which that changed last.
namespace mortree::detail {

/// Throws what the record says.
using ThrowRecord = std::function<void(const FaultRecord& record)>;
[[noreturn]] void throw_record(const FaultRecord& record, const FaultSubject& subject);

struct FaultEntry;

/// Move-only. A fault outlives its mailbox for as long as the back end that is to throw it does.
class FaultMailbox {
 public:
  FaultMailbox() = default;
  template <class Backend>
  FaultMailbox(const Backend& backend, ThrowRecord thrower);
  template <class Backend>
  FaultMailbox(const Backend& backend, const FaultSubject& subject)
      : FaultMailbox(backend, ThrowRecord([subject](const FaultRecord& record) {
                       throw_record(record, subject);
                     })) {}

  /// As the back end's kernels address it. Null after a move.
  FaultRecord* record() const;

  /// Leaves the faults to this back end, which is about to change the owner.
  template <class Backend>
  void route_to(const Backend& backend) const;

  /// In a capture, keeps the record from ever going to another mailbox, since the graph may outlive
  /// this one.
  template <class Backend>
  void keep_for_graph(const Backend& backend) const;

  /// Throws this mailbox's fault, once. The work that may report it has finished.
  void throw_own() const;

  /// The same, and then any other fault of the back end.
  template <class Backend>
  void throw_any(const Backend& backend) const;

 private:
  struct Release {
    void operator()(FaultEntry* entry) const;
  };
  std::unique_ptr<FaultEntry, Release> entry_;
};

/// Throws one of the back end's faults, once. It has just waited. With none, this reads two words.
template <class Backend>
void throw_pending(const Backend& backend);

/// Where a batch query reports. The mailbox is the back end's and not the tree's, so that the
/// threads and streams that share a tree each get their own faults. The caller holds the scratch's
/// lock until the query has been queued or, on the CPU, until it has called `throw_own`.
template <class Backend>
const FaultMailbox& query_faults(const Backend& backend);

}  // namespace mortree::detail
