#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "mpi/arrays.hpp"

// Joining the fragments of groups that span several ranks.
namespace mortree::mpi::detail {

class Channel;

/// Points of a group that one rank's own points connect.
struct Fragment {
  GlobalId lowest_id;
  Index rank;
  Index label;  ///< The fragment's label on that rank.

  MORTREE_HOST_DEVICE bool operator==(const Fragment& other) const {
    return rank == other.rank && label == other.label;
  }
  /// By lowest id. Rank and label decide only if the caller has repeated an id.
  bool operator<(const Fragment& other) const {
    if (lowest_id != other.lowest_id) return lowest_id < other.lowest_id;
    return rank != other.rank ? rank < other.rank : label < other.label;
  }
};

/// Two fragments of one group.
struct FragmentLink {
  Fragment high, low;
};

/// Maps the label of each of this rank's fragments to the lowest fragment of its group, unless it
/// is that one itself. It takes a number of rounds that is logarithmic in the length of a chain of
/// links, however that winds.
std::map<Index, Fragment> join_fragments(const std::shared_ptr<Channel>& channel,
                                         std::vector<FragmentLink> links);

/// The label that each fragment's rank gives it. `labels_of` gives those of this rank's.
std::vector<GlobalId> fetch_labels(
    const std::shared_ptr<Channel>& channel, const std::vector<Fragment>& fragments,
    const std::function<std::vector<GlobalId>(const std::vector<Fragment>&)>& labels_of);

}  // namespace mortree::mpi::detail
