#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <string_view>
#include <vector>

#include <mortree/error.hpp>
#include <mortree/mpi.hpp>

namespace mortree::mpi::detail {

struct Message {
  int rank;
  char* data;
  std::size_t bytes;
};

/// Marks an error that all ranks of a channel are throwing.
struct Agreed {
  const Channel* channel;
};

/// All the talking to MPI.
///
/// A *roll call* is one small all-reduce, in which each rank says whether it has failed. Each
/// communication starts with one, after which nothing throws until it is over, and `together` ends
/// with one. So a rank that fails anywhere knows that the others' next call to MPI is a roll call.
/// It meets them there with its error, and all throw that.
class Channel {
 public:
  Channel(MPI_Comm communicator, const CommunicatorOptions& options);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool uses_device_buffers() const { return uses_device_buffers_; }
  Traffic traffic() const { return traffic_; }

  /// A number that is the same on all ranks, and new after every collective call.
  std::uint64_t serial() const { return traffic_.collectives; }

  /// Runs `work`, and throws on all ranks if that throws on any.
  template <class Work>
  void together(const Work& work) {
    require_running();
    try {
      work();
      roll_call();
    } catch (const Agreed& error) {
      if (error.channel == this) throw;
      fail();
    } catch (...) {
      fail();
    }
  }

  /// Throws unless all ranks pass the same. `what` names the values in the message.
  void require_same(std::string_view what, std::initializer_list<double> values);

  void sum(std::vector<std::uint64_t>& words) { reduce(words, MPI_SUM); }
  void max(std::vector<std::uint64_t>& words) { reduce(words, MPI_MAX); }
  std::uint64_t max_of(std::uint64_t word);

  /// Each rank's value, in the order of the ranks.
  template <class T>
  std::vector<T> gather(const T& value) {
    std::vector<T> all(static_cast<std::size_t>(size_));
    gather_bytes(&value, all.data(), sizeof(T));
    return all;
  }

  /// Sends `counts[r]` to each rank r, and returns what each has sent to this one.
  std::vector<Offset> transpose(const std::vector<Offset>& counts);

  /// Sends and receives all the messages, the long ones in pieces, and waits for them.
  void trade(const std::vector<Message>& sends, const std::vector<Message>& receives);

 private:
  static void require_running();

  /// Throws a failed rank's error. Otherwise, returns whether all ranks passed the same signature.
  bool roll_call(std::uint64_t signature = 0);
  /// Answers the next roll call with the exception that is being handled.
  [[noreturn]] void fail();
  /// Collects the answers: the lowest rank that failed, or `size()`.
  int first_failure(bool has_failed, std::uint64_t signature, bool& is_same);

  void reduce(std::vector<std::uint64_t>& words, MPI_Op operation);
  void gather_bytes(const void* value, void* all, std::size_t bytes);
  void count_collective(std::size_t bytes);

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  std::size_t max_message_bytes_;
  bool uses_device_buffers_ = false;
  Traffic traffic_;
};

/// Adds bytes to a 64-bit FNV-1a hash.
std::uint64_t hashed(std::uint64_t hash, const void* data, std::size_t bytes);

/// Throws InputError if the communicator was moved from.
const std::shared_ptr<Channel>& channel_of(const Communicator& communicator);

}  // namespace mortree::mpi::detail
