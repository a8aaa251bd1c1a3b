#pragma once

#include "mpi/forest.hpp"

// Each rank groups its own points into fragments. A second, small clustering of the points that
// it sends and receives as a halo shows which fragments are linked.
namespace mortree::mpi::detail {

struct FindFirstMembers {
  const Index* labels;
  Index* firsts;

  MORTREE_HOST_DEVICE void operator()(Index i) const { lower_to(&firsts[labels[i]], i); }
};

struct NameFragments {
  const Index* labels;
  const GlobalId* lowest_ids;  ///< By label.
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
  Link* links;
  std::uint8_t* is_between_two;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    links[i] = {fragments[i], fragments[firsts[labels[i]]]};
    is_between_two[i] = links[i].high == links[i].low ? 0 : 1;
  }
};

}  // namespace mortree::mpi::detail
