#pragma once

#include <mortree/detail/neighbors/nearest_walk.hpp>

#include "mpi/arrays.hpp"

// The k nearest among the points of all ranks.
//
// Each point first finds its k nearest on its own rank. The ball around those holds its true k
// nearest. If that ball reaches other ranks, the point goes to each as a *question*. Each answers
// with its own k nearest in the ball, and the answers are merged into the point's row by (squared
// distance, global id), which is the order of one process.
//
// A halo would have to hold all that the widest ball does, which for an outlier is everything.
namespace mortree::mpi::detail {

template <class T, int D>
struct Question {
  Vec<T, D> point;
  T squared_radius;  ///< Nothing farther can enter its row.
};

template <class T, int D>
struct AskQuestions {
  const Vec<T, D>* points;
  const Index* sources;  ///< The point that asks each question.
  const T* distances;
  int k;
  T max_distance;
  Question<T, D>* questions;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const T last = distances[Offset{sources[i]} * k + k - 1];
    questions[i] = {points[sources[i]], largest_squared_distance(lesser(max_distance, last))};
  }
};

template <class T, int D>
struct AnswerQuestions {
  BvhView<Vec<T, D>> tree;
  const Question<T, D>* questions;
  int k;
  Index* ids;
  T* squared_distances;
  Offset* lengths;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    auto site = Site<T, D>::in_open_space(questions[i].point);
    const bool is_live = site.locate(systems_of(tree));
    const Offset row = Offset{i} * k;
    lengths[i] = find_nearest_within(tree, is_live ? &site : nullptr, k,
                                     {ids + row, squared_distances + row}, no_id,
                                     questions[i].squared_radius, tree.faults);
  }
};

/// Entries in order of (squared distance, id).
template <class T>
struct SortedEntries {
  GlobalId* ids;
  T* squared_distances;

  MORTREE_HOST_DEVICE bool is_before(Offset i, const SortedEntries& other, Offset j) const {
    return squared_distances[i] < other.squared_distances[j] ||
           (squared_distances[i] == other.squared_distances[j] && ids[i] < other.ids[j]);
  }

  /// Keeps the least k of its own k and of `count` others.
  MORTREE_HOST_DEVICE void merge(Offset k, const SortedEntries& other, Offset count) const {
    Offset taken = 0;
    while (taken < lesser(k, count) && other.is_before(taken, *this, k - 1 - taken)) ++taken;
    // From the back, so that nothing is overwritten before it has moved.
    for (Offset kept = k - taken; taken > 0;) {
      const Offset to = kept + taken - 1;
      const bool is_own = kept > 0 && other.is_before(taken - 1, *this, kept - 1);
      const Offset from = is_own ? --kept : --taken;
      ids[to] = is_own ? ids[from] : other.ids[from];
      squared_distances[to] = is_own ? squared_distances[from] : other.squared_distances[from];
    }
  }
};

/// Merges the answers to one slot's questions into its row.
template <class T, int D>
struct MergeAnswers {
  BvhView<Vec<T, D>> tree;
  const Vec<T, D>* points;
  const Offset* routes;  ///< Where each slot's questions start.
  Index first_slot;
  const Offset* offsets;  ///< Where each question's answer starts.
  SortedEntries<T> answers;
  int k;
  const Index* local_ids;
  GlobalId* ids;
  T* distances;

  MORTREE_HOST_DEVICE T squared_distance_between(Index i, Index j) const {
    const Vec<T, D> difference = points[j] - points[i];
    if (tree.domain.systems == nullptr) return length_squared(difference);
    return tree.domain.systems->lattice.least_squared_distance(difference);
  }

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Offset begin = routes[first_slot + i] - routes[first_slot];
    const Offset end = routes[first_slot + i + 1] - routes[first_slot];
    if (offsets[begin] == offsets[end]) return;
    const Index id = tree.permutation[first_slot + i];
    const Offset first = Offset{id} * k;

    // Rows are sorted by squared distance, and several of those have the same root. So the merge
    // needs them again, and cannot square the distances.
    const SortedEntries<T> row{ids + first, distances + first};
    for (int j = 0; j < k && local_ids[first + j] != no_id; ++j) {
      row.squared_distances[j] = squared_distance_between(id, local_ids[first + j]);
    }
    for (Offset question = begin; question < end; ++question) {
      const Offset start = offsets[question];
      row.merge(k, {answers.ids + start, answers.squared_distances + start},
                offsets[question + 1] - start);
    }
    for (int j = 0; j < k; ++j) row.squared_distances[j] = root(row.squared_distances[j]);
  }
};

}  // namespace mortree::mpi::detail
