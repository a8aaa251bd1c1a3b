#include "mpi/forest.hpp"

#include <algorithm>
#include <iterator>

#include "mpi/channel.hpp"
#include "mpi/plan.hpp"

// Connected components by hooking and pointer jumping (Shiloach and Vishkin 1982). It runs on the
// host, as only the fragments that touch another rank's take part.
//
// The fragments form a forest, of which each rank holds the parents of its own. A parent is always
// lower than its child, so there is no cycle, and a root is the lowest of its tree. At the start of
// a round every link joins two roots. The round hangs the higher root of each link under a lower,
// jumps pointers until every parent is a root, and moves the links' ends to their roots. Links
// within one tree are dropped, and it ends when no rank has any left.
namespace mortree::mpi::detail {
namespace {

/// A group that spans all ranks would have them all write to the one with its root. Such roots have
/// the lowest ids, so what concerns a rank's few lowest fragments goes through collectives.
constexpr std::size_t most_shared = 4;

/// Takes the first few items from each rank, and returns those of all.
template <class Item>
std::vector<Item> share_first(Channel& channel, std::vector<Item>& items) {
  struct Few {
    std::size_t count;
    Item items[most_shared];
  };
  Few own{std::min(items.size(), most_shared), {}};
  const auto end = items.begin() + static_cast<std::ptrdiff_t>(own.count);
  std::copy(items.begin(), end, own.items);
  items.erase(items.begin(), end);
  std::vector<Item> all;
  for (const Few& few : channel.gather(own))
    all.insert(all.end(), few.items, few.items + few.count);
  return all;
}

std::vector<Fragment> sorted_and_distinct(std::vector<Fragment> fragments) {
  std::sort(fragments.begin(), fragments.end());
  fragments.erase(std::unique(fragments.begin(), fragments.end()), fragments.end());
  return fragments;
}

/// Gets the owners' answers for fragments that all ranks pass, through one sum to which only a
/// fragment's owner adds anything.
template <class Value, class Answer>
std::vector<Value> ask_openly(Channel& channel, const std::vector<Fragment>& fragments,
                              const Answer& answer) {
  constexpr std::size_t width = sizeof(Value) / sizeof(std::uint64_t);
  const auto is_own = [&](const Fragment& fragment) { return fragment.rank == channel.rank(); };
  std::vector<Fragment> own;
  std::copy_if(fragments.begin(), fragments.end(), std::back_inserter(own), is_own);
  const std::vector<Value> given = answer(own);
  std::vector<std::uint64_t> words(fragments.size() * width);
  for (std::size_t i = 0, next = 0; i < fragments.size(); ++i) {
    if (is_own(fragments[i])) std::memcpy(&words[i * width], &given[next++], sizeof(Value));
  }
  channel.sum(words);
  std::vector<Value> values(fragments.size());
  copy_bytes(Cpu(1), values.data(), words.data(), values.size() * sizeof(Value));
  return values;
}

/// Gets the owners' answers by a message to each.
template <class Value, class Answer>
std::vector<Value> ask_directly(const std::shared_ptr<Channel>& channel,
                                const std::vector<Fragment>& fragments, const Answer& answer) {
  std::vector<Index> ranks(fragments.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = fragments[i].rank;
  const Cpu host(1);
  auto plan = Plan<Cpu>::to_ranks(host, channel, ranks, nullptr, ranks.size());
  const std::vector<Value> given = answer(to_host(host, plan.forward(host, fragments.data())));
  std::vector<Value> values(fragments.size());
  plan.backward(host, given.data(), values.data(), sizeof(Value));
  return values;
}

/// Asks each fragment's rank for a value, once however often it is listed. There, `answer` is given
/// a list of that rank's fragments, and returns a value for each.
template <class Value, class Answer>
std::vector<Value> ask_owners(const std::shared_ptr<Channel>& channel,
                              const std::vector<Fragment>& fragments, const Answer& answer) {
  std::vector<Fragment> rest = sorted_and_distinct(fragments);
  const std::vector<Fragment> shared = sorted_and_distinct(share_first(*channel, rest));
  const std::vector<Value> of_shared = ask_openly<Value>(*channel, shared, answer);
  const std::vector<Value> of_rest = ask_directly<Value>(channel, rest, answer);

  std::vector<Value> values(fragments.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const bool is_shared = rest.empty() || fragments[i] < rest.front();
    const std::vector<Fragment>& asked = is_shared ? shared : rest;
    const auto at = std::lower_bound(asked.begin(), asked.end(), fragments[i]) - asked.begin();
    values[i] = (is_shared ? of_shared : of_rest)[static_cast<std::size_t>(at)];
  }
  return values;
}

class Forest {
 public:
  explicit Forest(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  /// Hangs each link's higher root under the lowest that it is linked to. The links must be tidy.
  void hook(const std::vector<FragmentLink>& links) {
    std::vector<FragmentLink> offers;
    for (const FragmentLink& link : links) {
      if (offers.empty() || !(offers.back().high == link.high)) offers.push_back(link);
    }
    accept(share_first(*channel_, offers));
    std::vector<Index> ranks(offers.size());
    for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = offers[i].high.rank;
    const Cpu host(1);
    auto plan = Plan<Cpu>::to_ranks(host, channel_, ranks, nullptr, ranks.size());
    accept(to_host(host, plan.forward(host, offers.data())));
  }

  /// Makes every parent a root.
  void flatten() {
    for (bool has_moved = true; channel_->max_of(has_moved ? 1 : 0) != 0;) {
      std::vector<Fragment> before;
      before.reserve(parents.size());
      for (const auto& entry : parents) before.push_back(entry.second);
      const std::vector<Fragment> after = parents_of(before);
      auto next = after.begin();
      for (auto& entry : parents) entry.second = *next++;
      has_moved = before != after;
    }
  }

  /// The parent of each fragment, from whichever rank has it. A root is its own parent.
  std::vector<Fragment> parents_of(const std::vector<Fragment>& fragments) const {
    return ask_owners<Fragment>(channel_, fragments, [&](std::vector<Fragment> own) {
      for (Fragment& fragment : own) {
        const auto entry = parents.find(fragment.label);
        if (entry != parents.end()) fragment = entry->second;
      }
      return own;
    });
  }

  std::map<Index, Fragment> parents;  ///< By label, for this rank's fragments that are no roots.

 private:
  void accept(const std::vector<FragmentLink>& offers) {
    for (const FragmentLink& offer : offers) {
      if (offer.high.rank != channel_->rank()) continue;
      Fragment& parent = parents.emplace(offer.high.label, offer.low).first->second;
      parent = std::min(parent, offer.low);
    }
  }

  std::shared_ptr<Channel> channel_;
};

/// Leaves each link between two fragments once, in order.
void tidy(std::vector<FragmentLink>& links) {
  const auto is_loop = [](const FragmentLink& link) { return link.high == link.low; };
  const auto is_same = [](const FragmentLink& a, const FragmentLink& b) {
    return a.high == b.high && a.low == b.low;
  };
  links.erase(std::remove_if(links.begin(), links.end(), is_loop), links.end());
  for (FragmentLink& link : links) {
    if (link.high < link.low) std::swap(link.high, link.low);
  }
  // Most repeats are next to each other already, and need not be sorted.
  links.erase(std::unique(links.begin(), links.end(), is_same), links.end());
  std::sort(links.begin(), links.end(), [](const FragmentLink& a, const FragmentLink& b) {
    return a.high == b.high ? a.low < b.low : a.high < b.high;
  });
  links.erase(std::unique(links.begin(), links.end(), is_same), links.end());
}

}  // namespace

std::map<Index, Fragment> join_fragments(const std::shared_ptr<Channel>& channel,
                                         std::vector<FragmentLink> links) {
  Forest forest(channel);
  for (tidy(links); channel->max_of(links.size()) > 0; tidy(links)) {
    forest.hook(links);
    forest.flatten();
    std::vector<Fragment> ends;
    for (const FragmentLink& link : links) ends.insert(ends.end(), {link.high, link.low});
    ends = forest.parents_of(ends);
    for (std::size_t i = 0; i < links.size(); ++i) links[i] = {ends[2 * i], ends[2 * i + 1]};
  }
  return std::move(forest.parents);
}

std::vector<GlobalId> fetch_labels(
    const std::shared_ptr<Channel>& channel, const std::vector<Fragment>& fragments,
    const std::function<std::vector<GlobalId>(const std::vector<Fragment>&)>& labels_of) {
  return ask_owners<GlobalId>(channel, fragments, labels_of);
}

}  // namespace mortree::mpi::detail
