#pragma once

#include <memory>
#include <numeric>
#include <vector>

#include "mpi/arrays.hpp"

// Taking rows of arrays to other ranks, and back.
//
// A Plan is made once, by a stable sort of the rows by their rank and an all-to-all of the counts.
// Its *origin* lists the rows that leave, and its *target* where the arrivals go. Each transfer
// then packs the rows into one message for each rank, trades the messages, and unpacks them; the
// rows that stay are copied directly. Rows arrive in the order of their ranks, and from one rank in
// the order that they were listed, so a transfer is repeatable. Going back swaps the two sides.
namespace mortree::mpi::detail {

class Channel;

/// Keys each item by its rank, so that the items that stay sort last.
struct KeyByRank {
  const Index* ranks;
  const Index* sources;
  Index own, size;  ///< This rank, and the number of ranks.
  std::uint32_t* keys;
  Index* rows;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    keys[i] = static_cast<std::uint32_t>(ranks[i] == own ? size : ranks[i]);
    rows[i] = sources != nullptr ? sources[i] : i;
  }
};

/// Finds where the run of each key ends among the sorted keys.
struct FindEnds {
  const std::uint32_t* keys;
  Index count;
  Index* ends;  ///< By key. Zero for one that does not occur.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (i + 1 == count || keys[i] != keys[i + 1]) ends[keys[i]] = i + 1;
  }
};

/// The rows at one end of a plan: those for or from other ranks, rank by rank, then those that
/// stay.
template <class Backend>
struct Side {
  Buffer<Index, Backend> rows;
  std::vector<int> ranks;
  std::vector<Index> borders = {0};  ///< Rank `ranks[i]` has the rows from [i] up to [i + 1].
  std::size_t size = 0;              ///< The length of the arrays that the rows are in.

  std::size_t remote() const { return static_cast<std::size_t>(borders.back()); }
  std::size_t kept() const { return rows.size() - remote(); }
  SpanOn<const Index, Backend> remote_rows() const { return rows.span().subspan(0, remote()); }
};

/// The origin of a plan in which row `sources[i]` of `size` goes to `ranks[i]`. Without sources,
/// that is row i.
template <class Backend>
Side<Backend> sort_by_rank(const Backend& backend, const Channel& channel,
                           SpanOn<const Index, Backend> ranks, const Index* sources,
                           std::size_t size);

/// How many rows each rank has for this one.
template <class Backend>
std::vector<Offset> count_arrivals(Channel& channel, const Side<Backend>& origin);

inline std::size_t total_of(const std::vector<Offset>& counts) {
  return static_cast<std::size_t>(std::accumulate(counts.begin(), counts.end(), Offset{0}));
}

/// Where rows of differing lengths lie in the messages of one side.
template <class Backend>
struct Packing {
  Buffer<Offset, Backend> starts;  ///< Each row's first element.
  std::vector<Offset> borders;     ///< Each message's first element.
};

/// Rows of differing lengths, on their way back.
template <class Backend>
struct Ragged {
  const Offset* starts;   ///< Where each row starts at the target.
  const Offset* offsets;  ///< Where each is to start at the origin.
  Packing<Backend> sent, received;
  std::size_t total;  ///< The sum of the lengths at the origin.
};

template <class Backend>
class Plan {
 public:
  Plan(const Backend& backend, std::shared_ptr<Channel> channel, Side<Backend> origin,
       const std::vector<Offset>& arrivals);

  /// The arguments are those of `sort_by_rank`.
  static Plan to_ranks(const Backend& backend, const std::shared_ptr<Channel>& channel,
                       SpanOn<const Index, Backend> ranks, const Index* sources, std::size_t size);

  const Side<Backend>& origin() const { return origin_; }
  const Side<Backend>& target() const { return target_; }

  /// From now on, what arrived in row i arrives in `places[i]`.
  void reorder(const Backend& backend, const Buffer<Index, Backend>& places);

  /// Take rows of `bytes` each from the origin to the target, and from the target to the origin.
  void forward(const Backend& backend, const void* from, void* to, std::size_t bytes);
  void backward(const Backend& backend, const void* from, void* to, std::size_t bytes);

  template <class T>
  Buffer<T, Backend> forward(const Backend& backend, const T* from) {
    Buffer<T, Backend> to(backend, target_.size);
    forward(backend, from, to.data(), sizeof(T));
    return to;
  }

  /// Takes the rows' `lengths` back, and writes their scan to the origin's `offsets`.
  Ragged<Backend> lay_out(const Backend& backend, const Offset* starts, const Offset* lengths,
                          SpanOn<Offset, Backend> offsets);

  /// Takes ragged rows back, whose elements have `bytes` each. For `global_ids`, see `copy_rows`.
  void backward(const Backend& backend, const Ragged<Backend>& ragged, const void* from, void* to,
                std::size_t bytes, const GlobalId* global_ids = nullptr);

  /// Frees the message buffers, which are otherwise kept for the next transfer.
  void release_buffers();

 private:
  struct End {
    const Side<Backend>& side;
    const Offset* starts = nullptr;
    const Packing<Backend>* packing = nullptr;
  };

  void transfer(const Backend& backend, const End& sender, const End& receiver, const void* from,
                void* to, std::size_t bytes, const GlobalId* global_ids);

  std::shared_ptr<Channel> channel_;
  Side<Backend> origin_, target_;
  Buffer<char, Backend> outbox_, inbox_;
  Buffer<char, Cpu> staged_outbox_, staged_inbox_;
};

}  // namespace mortree::mpi::detail
