#include "support/check.hpp"

namespace mortree::test {
namespace {

struct CountCalls {
  int* calls;

  MORTREE_HOST_DEVICE void operator()(Index i) const { ++calls[i]; }
};

BACKEND_TEST("for_each calls its function once for each index") {
  const Backend backend;
  for (const std::size_t count : {0U, 1U, 127U, 128U, 129U, 100'003U}) {
    auto calls = filled<int>(backend, count + 1);
    for_each(backend, count, CountCalls{calls.data()});
    std::vector<int> expected(count, 1);
    expected.push_back(0);
    CHECK_SAME(to_host(backend, calls), expected);
  }
  CHECK_REFUSED("past the limit", for_each(backend, std::size_t{1} << 31, CountCalls{}));
}

CPU_TEST("an exception from a parallel loop reaches the caller") {
  CHECK_REFUSED("thread count", static_cast<void>(Cpu(-1)));
  CHECK_REFUSED("from the loop", for_each(Cpu(3), 10'000, [](Index i) {
                  if (i == 7777) throw InputError("from the loop");
                }));
}

}  // namespace
}  // namespace mortree::test
