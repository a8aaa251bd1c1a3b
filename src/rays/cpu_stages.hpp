#pragma once

#include "rays/collapse.hpp"
#include "rays/references.hpp"

// The stages that only the CPU has.
namespace mortree::detail {

/// Adds items to one thread's survey.
template <class T, class Item>
struct SurveyPart {
  Item item;
  Survey<T>* survey;

  void operator()(Index i) const { *survey = Merge{}(*survey, item(i)); }
};

/// The drafts of a bundle claim room for their sprouts together, with one update of the counter
/// that all threads contend for.
inline constexpr Index drafts_per_bundle = 32;

/// Opens a bundle of the drafts from `begin` up to `end`, and adds their sprouts to `total`. A
/// draft's key takes the place of its own sprout, to save a later stage the search for it.
template <class Source>
struct OpenDrafts {
  Source source;
  Drafts drafts;
  Index begin, end;
  Index* total;

  std::size_t bundles() const {
    return static_cast<std::size_t>((end - begin - 1) / drafts_per_bundle) + 1;
  }
  Index first_of(Index bundle) const { return begin + bundle * drafts_per_bundle; }
  Index size_of(Index bundle) const { return lesser(drafts_per_bundle, end - first_of(bundle)); }
  Sprout sprout(Index bundle, Index i) const {
    return same_bits<Sprout>(drafts.sprouts[first_of(bundle) + i]);
  }

  void operator()(Index bundle) const {
    record(bundle, [&](Index /*i*/, Draft& draft) {
      choose_children(source, draft);
      return key_of(source, draft.from.subtree);
    });
  }

  /// `choose(i, draft)` sets the children of the bundle's draft i, and returns its key.
  template <class Choose>
  void record(Index bundle, const Choose& choose) const {
    Sprout sprouts[drafts_per_bundle * wide_children];
    Index count = 0;
    const Index first = first_of(bundle);
    const Index size = size_of(bundle);
    for (Index i = 0; i < size; ++i) {
      Draft& draft = drafts.drafts[first + i];
      const Sprout from = sprout(bundle, i);
      draft = {from, 0, count, {from.subtree}};
      const Index key = choose(i, draft);
      for (const Subtree child : draft.children) {
        sprouts[count] = {child, first + i};
        count += (child.size() + 1) >> 2;
      }
      drafts.contents[key] = contents_of(draft.children);
      drafts.sprouts[first + i] = static_cast<std::uint64_t>(key);
    }

    const Index claimed = fetch_add(*total, count);
    memcpy(drafts.sprouts + claimed, sprouts, static_cast<std::size_t>(count) * sizeof(Sprout));
    for (Index i = 0; i < size; ++i) drafts.drafts[first + i].first_draft += claimed;
  }
};

}  // namespace mortree::detail
