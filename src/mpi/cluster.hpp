#pragma once

#include "mpi/forest.hpp"

// Friends-of-friends over all ranks.
//
// Each rank clusters its own points, which gives *fragments*: the parts of groups that it can see
// alone. It then clusters the points near its border, which are those that it sends and receives as
// a halo. Two friends on different ranks are both among those, so linking each such point to the
// first of its group there links all the fragments of a group. forest.hpp joins them under the one
// with the lowest id, and the groups are numbered in the order of those ids.
namespace mortree::mpi::detail {

/// Finds the first point with each label.
struct FindFirstMembers {
  const Index* labels;
  Index* firsts;

  MORTREE_HOST_DEVICE void operator()(Index i) const { lower_to(&firsts[labels[i]], i); }
};

/// Writes the fragment that each point is in.
struct NameFragments {
  const Index* labels;
  const GlobalId* lowest_ids;  ///< The lowest global id with each label.
  Index rank;
  Fragment* fragments;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    fragments[i] = {lowest_ids[labels[i]], rank, labels[i]};
  }
};

/// Links each point near the border to the first of its group there.
struct LinkFragments {
  const Fragment* fragments;
  const Index* labels;
  const Index* firsts;
  FragmentLink* links;
  std::uint8_t* is_between_two;  ///< Whether the link joins two different fragments.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    links[i] = {fragments[i], fragments[firsts[labels[i]]]};
    is_between_two[i] = links[i].high == links[i].low ? 0 : 1;
  }
};

}  // namespace mortree::mpi::detail
