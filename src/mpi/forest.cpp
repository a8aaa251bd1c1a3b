#include "mpi/forest.hpp"

#include <algorithm>

#include "mpi/channel.hpp"
#include "mpi/plan.hpp"

// Hooking and pointer jumping (Shiloach and Vishkin 1982), on the host: only the fragments that
// touch another rank's take part.
namespace mortree::mpi::detail {
namespace {

/// Asks each fragment's rank, once however often it is listed.
template <class Value, class Answer>
std::vector<Value> ask_owners(const std::shared_ptr<Channel>& channel,
                              const std::vector<Fragment>& fragments, const Answer& answer) {
  std::vector<Fragment> distinct = fragments;
  std::sort(distinct.begin(), distinct.end());
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  std::vector<Index> ranks(distinct.size());
  for (std::size_t i = 0; i < ranks.size(); ++i) ranks[i] = distinct[i].rank;

  const Cpu host(1);
  auto plan = Plan<Cpu>::to_ranks(host, channel, ranks, nullptr, ranks.size());
  const std::vector<Value> given = answer(to_host(host, plan.forward(host, distinct.data())));
  std::vector<Value> found(distinct.size());
  plan.backward(host, given.data(), found.data(), sizeof(Value));

  std::vector<Value> values(fragments.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto at = std::lower_bound(distinct.begin(), distinct.end(), fragments[i]);
    values[i] = found[static_cast<std::size_t>(at - distinct.begin())];
  }
  return values;
}

class Forest {
 public:
  explicit Forest(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  /// Hangs each link's higher root under the lowest that it is linked to.
  void hook(const std::vector<Link>& links) {
    std::vector<Link> offers;
    std::vector<Index> ranks;
    for (const Link& link : links) {
      if (!offers.empty() && offers.back().high == link.high) continue;
      offers.push_back(link);
      ranks.push_back(link.high.rank);
    }
    const Cpu host(1);
    auto plan = Plan<Cpu>::to_ranks(host, channel_, ranks, nullptr, ranks.size());
    for (const Link& offer : to_host(host, plan.forward(host, offers.data()))) {
      Fragment& parent = parents.emplace(offer.high.label, offer.low).first->second;
      parent = std::min(parent, offer.low);
    }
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

  /// A root is its own.
  std::vector<Fragment> parents_of(const std::vector<Fragment>& fragments) const {
    return ask_owners<Fragment>(channel_, fragments, [&](std::vector<Fragment> own) {
      for (Fragment& fragment : own) {
        const auto entry = parents.find(fragment.label);
        if (entry != parents.end()) fragment = entry->second;
      }
      return own;
    });
  }

  std::map<Index, Fragment> parents;

 private:
  std::shared_ptr<Channel> channel_;
};

/// Leaves each link between two fragments once, in order.
void tidy(std::vector<Link>& links) {
  const auto is_loop = [](const Link& link) { return link.high == link.low; };
  const auto is_same = [](const Link& a, const Link& b) {
    return a.high == b.high && a.low == b.low;
  };
  links.erase(std::remove_if(links.begin(), links.end(), is_loop), links.end());
  for (Link& link : links) {
    if (link.high < link.low) std::swap(link.high, link.low);
  }
  // Most repeats are next to each other already, and need not be sorted.
  links.erase(std::unique(links.begin(), links.end(), is_same), links.end());
  std::sort(links.begin(), links.end(), [](const Link& a, const Link& b) {
    return a.high == b.high ? a.low < b.low : a.high < b.high;
  });
  links.erase(std::unique(links.begin(), links.end(), is_same), links.end());
}

}  // namespace

std::map<Index, Fragment> join_fragments(const std::shared_ptr<Channel>& channel,
                                         std::vector<Link> links) {
  Forest forest(channel);
  for (tidy(links); channel->max_of(links.size()) > 0; tidy(links)) {
    forest.hook(links);
    forest.flatten();
    std::vector<Fragment> ends;
    for (const Link& link : links) ends.insert(ends.end(), {link.high, link.low});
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
