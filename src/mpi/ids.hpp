#pragma once

#include <memory>

#include "mpi/arrays.hpp"

// Checking, sorting and ranking global ids.
namespace mortree::mpi::detail {

class Channel;

struct SurveyIds {
  const GlobalId* ids;
  std::uint64_t* words;  ///< The highest id, then `max_count` less the first negative one's index.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (ids[i] >= 0) return raise_to(words, static_cast<std::uint64_t>(ids[i]));
    raise_to(words + 1, static_cast<std::uint64_t>(max_count - i));
  }
};

/// Keys the ids by 32 of their bits, for one pass of a stable sort.
struct TakeIdBits {
  const GlobalId* ids;
  const Index* order;
  int shift;
  std::uint32_t* keys;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    keys[i] = static_cast<std::uint32_t>(ids[order[i]] >> shift);
  }
};

struct FindRepeatedId {
  const GlobalId* ids;
  const Index* order;
  std::uint64_t* word;  ///< One more than the highest repeated id, or zero.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const GlobalId id = ids[order[i]];
    if (i > 0 && id == ids[order[i - 1]]) raise_to(word, static_cast<std::uint64_t>(id) + 1);
  }
};

/// Raises `word` if one of the rows no longer holds the id that it did before.
struct FindChangedId {
  const GlobalId* ids;
  const Index* rows;
  const GlobalId* before;
  std::uint64_t* word;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (ids[rows[i]] != before[i]) raise_to(word, 1);
  }
};

/// The highest id on all ranks. Throws for a negative one.
template <class Backend>
GlobalId highest_id(const Backend& backend, Channel& channel, SpanOn<const GlobalId, Backend> ids);

/// The positions of the ids, lowest first. Throws if one comes twice.
template <class Backend>
Buffer<Index, Backend> order_of_ids(const Backend& backend, SpanOn<const GlobalId, Backend> ids,
                                    GlobalId highest);

/// For each of this rank's rising ids, the number of lower ones on all ranks.
template <class Backend>
Buffer<GlobalId, Backend> number_ids(const Backend& backend,
                                     const std::shared_ptr<Channel>& channel,
                                     SpanOn<const GlobalId, Backend> ids, GlobalId highest);

/// The sum of the counts of the ranks before this one, and of all.
struct Prefix {
  GlobalId before, total;
};
Prefix prefix_of(Channel& channel, std::size_t count);

}  // namespace mortree::mpi::detail
