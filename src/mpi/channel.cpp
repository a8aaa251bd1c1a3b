#include "mpi/channel.hpp"

#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include <algorithm>
#include <climits>
#include <cstdio>
#include <new>
#include <optional>
#include <string>

namespace mortree::mpi {
namespace detail {
namespace {

#if defined(MORTREE_HAS_CUDA) && \
    (defined(MPIX_CUDA_AWARE_SUPPORT) || defined(MPIX_GPU_SUPPORT_CUDA))

/// Open MPI 4 claims the support that it was built with, even while this variable turns it off.
bool is_cuda_switched_off() {
  // Open MPI takes the tools' level of threading as the program's.
  int threading = 0;
  MPI_Query_thread(&threading);
  if (MPI_T_init_thread(threading, &threading) != MPI_SUCCESS) return true;
  std::int64_t value = 1;
  int index = 0;
  int count = 0;
  MPI_T_cvar_handle handle{};
  if (MPI_T_cvar_get_index("opal_cuda_support", &index) == MPI_SUCCESS &&
      MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) == MPI_SUCCESS) {
    value = 0;
    MPI_T_cvar_read(handle, &value);
    MPI_T_cvar_handle_free(&handle);
  }
  MPI_T_finalize();
  return value == 0;
}

bool is_cuda_aware() { return MPIX_Query_cuda_support() == 1 && !is_cuda_switched_off(); }

#else

bool is_cuda_aware() { return false; }

#endif

/// An exception as it travels. Making one allocates nothing.
struct PackedError {
  enum class Kind { other, input, memory, buffer };

  Kind kind = Kind::other;
  Offset needed = 0;
  std::optional<Culprit> culprit;
  char message[496] = "an unknown exception";

  void describe(Kind cause, const char* text) {
    kind = cause;
    std::snprintf(message, sizeof(message), "%s", text);
  }

  static PackedError current() {
    PackedError packed;
    try {
      throw;
    } catch (const InputError& error) {
      packed.describe(Kind::input, error.what());
      packed.culprit = error.culprit();
    } catch (const BufferTooSmall& error) {
      packed.describe(Kind::buffer, error.what());
      packed.needed = error.needed();
    } catch (const OutOfMemory& error) {
      packed.describe(Kind::memory, error.what());
    } catch (const std::bad_alloc&) {
      packed.describe(Kind::memory, "out of memory on the host");
    } catch (const std::exception& error) {
      packed.describe(Kind::other, error.what());
    } catch (...) {
      packed.kind = Kind::other;
    }
    return packed;
  }
};

template <class Base>
struct AgreedError : Base, Agreed {
  AgreedError(const Base& error, const Channel* on) : Base(error), Agreed{on} {}
};

[[noreturn]] void throw_from(int rank, PackedError packed, MPI_Comm communicator,
                             const Channel* channel) {
  MPI_Bcast(&packed, sizeof(packed), MPI_BYTE, rank, communicator);
  const std::string message = "rank " + std::to_string(rank) + ": " + packed.message;
  switch (packed.kind) {
    case PackedError::Kind::input:
      throw AgreedError(InputError(message, packed.culprit), channel);
    case PackedError::Kind::memory:
      throw AgreedError(OutOfMemory(message), channel);
    case PackedError::Kind::buffer: {
      BufferTooSmall error(packed.needed, 0);
      static_cast<Error&>(error) = Error(message);
      throw AgreedError(error, channel);
    }
    default:
      throw AgreedError(Error(message), channel);
  }
}

}  // namespace

std::uint64_t hashed(std::uint64_t hash, const void* data, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; ++i) {
    hash = (hash ^ static_cast<const unsigned char*>(data)[i]) * 0x100000001B3;
  }
  return hash;
}

Channel::Channel(MPI_Comm communicator, const CommunicatorOptions& options)
    : max_message_bytes_(options.max_message_bytes) {
  require_running();
  if (communicator == MPI_COMM_NULL) throw InputError("the communicator is MPI_COMM_NULL");
  int is_intercommunicator = 0;
  MPI_Comm_test_inter(communicator, &is_intercommunicator);
  if (is_intercommunicator != 0) throw InputError("an intercommunicator cannot hold particles");
  if (MPI_Comm_dup(communicator, &communicator_) != MPI_SUCCESS) {
    throw Error("MPI cannot duplicate the communicator");
  }
  // Once MPI itself has failed, there is no way to tell the other ranks.
  MPI_Comm_set_errhandler(communicator_, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(communicator_, &rank_);
  MPI_Comm_size(communicator_, &size_);
  uses_device_buffers_ = options.device_buffers ? *options.device_buffers : is_cuda_aware();
}

Channel::~Channel() {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (has_ended == 0) MPI_Comm_free(&communicator_);
}

void Channel::require_running() {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (has_started == 0) throw Error("MPI is not running: call MPI_Init first");
  if (has_ended != 0) throw Error("MPI is not running: MPI_Finalize has been called");
}

int Channel::first_failure(bool has_failed, std::uint64_t signature, bool& is_same) {
  // The maxima of a mark and of its negation give the greatest and the least of all ranks' marks.
  // The words are signed, since some MPIs take the maximum of unsigned ones as if they were.
  const auto mark = static_cast<std::int64_t>(signature >> 1);
  std::int64_t words[] = {has_failed ? size_ - rank_ : 0, mark, -mark};
  MPI_Allreduce(MPI_IN_PLACE, words, 3, MPI_INT64_T, MPI_MAX, communicator_);
  count_collective(sizeof(words));
  is_same = words[1] == -words[2];
  return size_ - static_cast<int>(words[0]);
}

bool Channel::roll_call(std::uint64_t signature) {
  bool is_same = true;
  const int failed = first_failure(false, signature, is_same);
  if (failed < size_) throw_from(failed, {}, communicator_, this);
  if (!is_same && signature == 0) {
    throw AgreedError(InputError("the ranks are not all making the same call"), this);
  }
  return is_same;
}

void Channel::fail() {
  bool is_same = true;
  throw_from(first_failure(true, 0, is_same), PackedError::current(), communicator_, this);
}

void Channel::require_same(std::string_view what, std::initializer_list<double> values) {
  std::uint64_t signature = hashed(0xCBF29CE484222325, what.data(), what.size());
  for (const double value : values) {
    const double plain = value == 0 ? 0 : value;  // Not -0.
    signature = hashed(signature, &plain, sizeof(plain));
  }
  // Zero is the signature of a plain roll call, and `first_failure` drops the lowest bit.
  if (roll_call(signature | 2)) return;
  throw AgreedError(
      InputError("all ranks must make the same call, with the same " + std::string(what)), this);
}

void Channel::count_collective(std::size_t bytes) {
  ++traffic_.collectives;
  traffic_.collective_bytes += bytes;
}

void Channel::reduce(std::vector<std::uint64_t>& words, MPI_Op operation) {
  roll_call();
  // With the top bit flipped, signed words compare as the unsigned ones do.
  const std::uint64_t flip = operation == MPI_MAX ? std::uint64_t{1} << 63 : 0;
  for (std::uint64_t& word : words) word ^= flip;
  MPI_Allreduce(MPI_IN_PLACE, words.data(), static_cast<int>(words.size()), MPI_INT64_T, operation,
                communicator_);
  for (std::uint64_t& word : words) word ^= flip;
  count_collective(words.size() * sizeof(std::uint64_t));
}

std::uint64_t Channel::max_of(std::uint64_t word) {
  std::vector<std::uint64_t> words{word};
  max(words);
  return words[0];
}

void Channel::gather_bytes(const void* value, void* all, std::size_t bytes) {
  roll_call();
  const auto count = static_cast<int>(bytes);
  MPI_Allgather(value, count, MPI_BYTE, all, count, MPI_BYTE, communicator_);
  count_collective(bytes * static_cast<std::size_t>(size_));
}

std::vector<Offset> Channel::transpose(const std::vector<Offset>& counts) {
  std::vector<Offset> theirs(static_cast<std::size_t>(size_));
  roll_call();
  MPI_Alltoall(counts.data(), 1, MPI_INT64_T, theirs.data(), 1, MPI_INT64_T, communicator_);
  count_collective(theirs.size() * sizeof(Offset));
  return theirs;
}

void Channel::trade(const std::vector<Message>& sends, const std::vector<Message>& receives) {
  const auto in_pieces = [&](const std::vector<Message>& messages) {
    std::vector<Message> pieces;
    for (const auto& [rank, data, bytes] : messages) {
      for (std::size_t done = 0; done < bytes; done += max_message_bytes_) {
        pieces.push_back({rank, data + done, std::min(max_message_bytes_, bytes - done)});
      }
    }
    return pieces;
  };
  const std::vector<Message> out = in_pieces(sends);
  const std::vector<Message> in = in_pieces(receives);
  std::vector<MPI_Request> requests(out.size() + in.size());
  roll_call();

  // Messages between two ranks do not overtake, so one tag serves all pieces.
  MPI_Request* request = requests.data();
  for (const auto& [rank, data, bytes] : in) {
    MPI_Irecv(data, static_cast<int>(bytes), MPI_BYTE, rank, 0, communicator_, request++);
  }
  for (const auto& [rank, data, bytes] : out) {
    MPI_Isend(data, static_cast<int>(bytes), MPI_BYTE, rank, 0, communicator_, request++);
    ++traffic_.messages;
    traffic_.bytes += bytes;
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

const std::shared_ptr<Channel>& channel_of(const Communicator& communicator) {
  const auto& channel = Access::storage(communicator);
  if (!channel) throw InputError("the communicator, or the exchange, was moved from");
  return channel;
}

}  // namespace detail

Communicator::Communicator(MPI_Comm communicator, const CommunicatorOptions& options) {
  const detail::ProfileRange range("mpi::Communicator");
  storage_ = std::make_shared<detail::Channel>(communicator, options);
  together([&] {
    if (options.max_message_bytes < 1 || options.max_message_bytes > INT_MAX) {
      throw InputError("max_message_bytes must be from 1 to " + std::to_string(INT_MAX) + ", not " +
                       std::to_string(options.max_message_bytes));
    }
    storage_->require_same("max_message_bytes", {static_cast<double>(options.max_message_bytes)});
  });
}

int Communicator::rank() const { return detail::channel_of(*this)->rank(); }
int Communicator::size() const { return detail::channel_of(*this)->size(); }
Traffic Communicator::traffic() const { return detail::channel_of(*this)->traffic(); }

bool Communicator::uses_device_buffers() const {
  return detail::channel_of(*this)->uses_device_buffers();
}

void Communicator::together(const std::function<void()>& work) const {
  detail::channel_of(*this)->together(work);
}

}  // namespace mortree::mpi
