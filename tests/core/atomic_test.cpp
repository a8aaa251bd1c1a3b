#include "support/check.hpp"

namespace mortree::test {
namespace {

template <class T>
struct Contend {
  T* values;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const T value = static_cast<T>(std::is_signed_v<T> ? i - 500 : i + 1);
    fetch_add(values[0], 2);
    fetch_min(values[1], value);
    fetch_max(values[2], value);
    if (compare_exchange(values[3], 7, 8) == 7) fetch_add(values[4], 1);
  }
};

template <class T, class Backend>
void check_atomics(const Backend& backend, T least, T most) {
  auto values = filled<T>(backend, 5, 7);
  for_each(backend, 1000, Contend<T>{values.data()});
  CHECK_SAME(to_host(backend, values), {2007, least, most, 8, 8});
}

SMALL_BACKEND_TEST("atomics lose no update") {
  const Backend backend;
  check_atomics<Index>(backend, -500, 499);
  check_atomics<std::int64_t>(backend, -500, 499);
  check_atomics<std::uint32_t>(backend, 1, 1000);
  check_atomics<float>(backend, -500, 499);
  check_atomics<double>(backend, -500, 499);
}

}  // namespace
}  // namespace mortree::test
