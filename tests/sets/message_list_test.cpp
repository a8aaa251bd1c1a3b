#include <map>

#include "sets/support.hpp"

namespace mortree::test {
namespace {

/// Each listener adds up what it hears, and every third one calls.
template <class Backend>
void call_and_listen(const Backend& backend, Set<Backend>& set,
                     MessageList<Vec3f, Backend>& calls) {
  const auto p = set.view();
  const auto c = calls.view();
  for_each(backend, set, [=] MORTREE_HOST_DEVICE(Index i) {
    const auto words = c.template attribute<Index>("word");
    Index& heard = p.template attribute<Index>("heard")[i];
    const Index before = heard;
    for_each_within(c.tree(), p.positions()[i], 2,
                    [&](Neighbor<float> call) { heard += words[call.id]; });
    if ((p.id(i) + before) % 3 == 0) words[c.emit(i, p.positions()[i])] = 1 + before % 5;
  });
  calls.update(backend);
}

BACKEND_TEST("messages are heard for one step, within their radius") {
  constexpr Index count = 1500;
  const Recorder<Backend> recorder;
  const Backend& backend = recorder.backend;
  auto set = set_of(backend, Schema{}.attribute<Index>("heard"), count, unit_steps(count));
  MessageList<Vec3f, Backend> calls(backend, Schema{}.attribute<Index>("word"), 1100, {count});
  const Work take_step = recorder.record([&] { call_and_listen(backend, set, calls); });

  std::vector<Index> heard(count);
  std::map<Index, Index> words;
  for (int step = 0; step < 6; ++step) {
    std::map<Index, Index> next;
    for (Index i = 0; i < count; ++i) {
      Index& sum = Span(heard)[i];
      if ((i + sum) % 3 == 0) next[i] = 1 + sum % 5;
      for (Index j = i - 2; j <= i + 2; ++j) sum += words.count(j) > 0 ? words[j] : 0;
    }
    words = next;
    take_step();
    CHECK(calls.size(backend) == words.size());
    CHECK_SAME(set.template read<Index>(backend, "heard"), heard);
  }
  calls.update(backend);
  CHECK(calls.size(backend) == 0);

  MessageList<Vec3f, Backend> few(backend, Schema{}.attribute<Index>("word"), 300, {count});
  set.reset(backend, "heard");
  CHECK_FAILS(BufferTooSmall, "message list needs room for 500", call_and_listen(backend, set, few);
              few.check(backend));
}

}  // namespace
}  // namespace mortree::test
