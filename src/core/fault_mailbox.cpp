#include <mortree/detail/core/fault_mailbox.hpp>

#include <pthread.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include <mortree/backend.hpp>

#include "core/host_pages.hpp"

// Records lie in host memory that kernels can write, so a blocking call learns that all is well
// with no copy from the device. That memory is slow to map and is never freed: a mailbox borrows an
// entry from one board for each kind of back end.
namespace mortree::detail {
namespace {

class Board;

}  // namespace

struct FaultEntry {
  Board* board;
  FaultRecord* record;
  FaultRecord* mapped = nullptr;  ///< The record, as kernels address it.
  ThrowRecord thrower;
  std::weak_ptr<void> listener;  ///< The back end that is to throw, and its stream.
  const void* stream = nullptr;
  bool has_owner = false;
  bool is_in_graph = false;

  bool is_raised() const { return __atomic_load_n(&record->is_raised, __ATOMIC_ACQUIRE) != 0; }
  bool can_be_heard() const { return has_owner || !listener.expired(); }

  /// If the listener was a temporary, any back end on its stream takes its place.
  bool is_for(const std::weak_ptr<void>& backend, const void* its_stream) const {
    if (listener.expired()) return has_owner && stream == its_stream;
    return !listener.owner_before(backend) && !backend.owner_before(listener);
  }
};

namespace {

/// A fault that has left its entry, to be thrown once no lock is held.
struct Taken {
  FaultRecord record;
  ThrowRecord thrower;

  explicit Taken(const FaultEntry& entry) : record(*entry.record), thrower(entry.thrower) {
    store_relaxed(&entry.record->is_raised, 0);
    __atomic_store_n(&entry.record->word, 0, __ATOMIC_RELEASE);
  }
};

class Board {
 public:
  template <class Backend>
  static Board& of() {
    // Never destroyed, so that a static tree can still return its entry at exit.
    static Board* const board = [] {
      pthread_atfork([] { of<Backend>().mutex.lock(); }, [] { of<Backend>().mutex.unlock(); },
                     [] { of<Backend>().mutex.unlock(); });
      return new Board;
    }();
    return *board;
  }

  std::mutex mutex;

  bool is_quiet() const { return __atomic_load_n(bell(), __ATOMIC_SEQ_CST) == 0 && !has_raised_; }

  // The rest need the mutex.

  template <class Backend>
  FaultEntry* take_entry(const Backend& backend) {
    // Entries rest before they are used again, since work that names one may still be queued.
    for (std::size_t tries = free_.size(); tries > 0 && awaits_throw(*free_.front()); --tries) {
      free_.push_back(free_.front());
      free_.pop_front();
    }
    if (free_.size() < page_records / 2 || awaits_throw(*free_.front())) add_page();
    FaultEntry* entry = free_.front();
    entry->mapped = mapped(backend, entry->record);
    *entry->record = {0, 0, mapped(backend, bell()), {}};
    entry->has_owner = true;
    free_.pop_front();
    return entry;
  }

  void give_back(FaultEntry* entry) {
    entry->has_owner = false;
    if (!entry->is_in_graph) free_.push_back(entry);
  }

  /// The first entry with a fault for this back end, or null.
  FaultEntry* find(const std::weak_ptr<void>& backend, const void* stream) {
    // In this order, no other thread can find the board quiet while there is a fault on it.
    has_raised_ = true;
    __atomic_store_n(bell(), 0, __ATOMIC_SEQ_CST);
    bool has_raised = false;
    for (FaultEntry& entry : entries_) {
      if (!awaits_throw(entry)) continue;
      if (entry.is_for(backend, stream)) return &entry;
      has_raised = true;
    }
    has_raised_ = has_raised;
    return nullptr;
  }

 private:
  static constexpr std::size_t page_records = host_page_bytes / sizeof(FaultRecord);
  struct alignas(host_page_bytes) Page {
    FaultRecord records[page_records];
  };

  static bool awaits_throw(const FaultEntry& entry) {
    return entry.is_raised() && entry.can_be_heard();
  }

  Index* bell() const { return &bell_page_->records[0].is_raised; }

  void add_page() {
    for (FaultRecord& record : pages_.emplace_back(std::make_unique<Page>())->records) {
      free_.push_front(&entries_.emplace_back(FaultEntry{this, &record, {}, {}, {}}));
    }
  }

  std::unique_ptr<Page> bell_page_ = std::make_unique<Page>();
  std::vector<std::unique_ptr<Page>> pages_;
  std::deque<FaultEntry> entries_;
  std::deque<FaultEntry*> free_;
  std::atomic<bool> has_raised_{false};  ///< Whether the last search left a fault behind.
};

const void* stream_key(const Cpu& /*backend*/) { return nullptr; }
#ifdef MORTREE_HAS_CUDA
const void* stream_key(const Cuda& backend) { return backend.stream(); }
#endif

}  // namespace

template <class Backend>
FaultMailbox::FaultMailbox(const Backend& backend, ThrowRecord thrower) {
  Board& board = Board::of<Backend>();
  const std::lock_guard lock(board.mutex);
  entry_.reset(board.take_entry(backend));
  entry_->thrower = std::move(thrower);
  entry_->listener = Access::identity(backend);
  entry_->stream = stream_key(backend);
}

void FaultMailbox::Release::operator()(FaultEntry* entry) const {
  const std::lock_guard lock(entry->board->mutex);
  entry->board->give_back(entry);
}

FaultRecord* FaultMailbox::record() const { return entry_ ? entry_->mapped : nullptr; }

template <class Backend>
void FaultMailbox::route_to(const Backend& backend) const {
  if (!entry_) return;
  const std::lock_guard lock(entry_->board->mutex);
  entry_->listener = Access::identity(backend);
  entry_->stream = stream_key(backend);
}

template <class Backend>
void FaultMailbox::keep_for_graph(const Backend& backend) const {
  if (!entry_ || !is_capturing(backend)) return;
  const std::lock_guard lock(entry_->board->mutex);
  entry_->is_in_graph = true;
}

void FaultMailbox::throw_own() const {
  if (!entry_ || !entry_->is_raised()) return;
  std::unique_lock lock(entry_->board->mutex);
  if (!entry_->is_raised()) return;
  const Taken fault(*entry_);
  lock.unlock();
  fault.thrower(fault.record);
}

template <class Backend>
void FaultMailbox::throw_any(const Backend& backend) const {
  throw_own();
  throw_pending(backend);
}

template <class Backend>
void throw_pending(const Backend& backend) {
  Board& board = Board::of<Backend>();
  if (board.is_quiet()) return;
  std::unique_lock lock(board.mutex);
  if (board.find(Access::identity(backend), stream_key(backend)) == nullptr) return;
  lock.unlock();

  // The fault may be that of a call which another thread is still making on this back end.
  const auto scratch = lock_scratch(backend);
  wait(backend);
  lock.lock();
  const FaultEntry* entry = board.find(Access::identity(backend), stream_key(backend));
  if (entry == nullptr) return;
  const Taken fault(*entry);
  lock.unlock();
  fault.thrower(fault.record);
}

template <class Backend>
const FaultMailbox& query_faults(const Backend& backend) {
  const auto lock = lock_scratch(backend);
  FaultMailbox& mailbox = Access::workspace(backend).query_faults();
  if (mailbox.record() == nullptr) mailbox = FaultMailbox(backend, FaultSubject{"point", 0});
  mailbox.keep_for_graph(backend);
  return mailbox;
}

#define MORTREE_INSTANTIATE_FAULTS(Backend)                         \
  template FaultMailbox::FaultMailbox(const Backend&, ThrowRecord); \
  template void FaultMailbox::route_to(const Backend&) const;       \
  template void FaultMailbox::keep_for_graph(const Backend&) const; \
  template void FaultMailbox::throw_any(const Backend&) const;      \
  template void throw_pending(const Backend&);                      \
  template const FaultMailbox& query_faults(const Backend&);
MORTREE_INSTANTIATE_FAULTS(Cpu)
#ifdef MORTREE_HAS_CUDA
MORTREE_INSTANTIATE_FAULTS(Cuda)
#endif

}  // namespace mortree::detail
