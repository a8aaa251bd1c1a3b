#include <string>
#include <tuple>

#include "sets/support.hpp"

namespace mortree::test {
namespace {

using Four = Array<float, 4>;
using CheckedView = ParticleView<Vec3f, Checks::on>;

static_assert(std::is_trivially_copyable_v<CheckedView>);
static_assert(Name("a").hash() == 0xE40C292C, "FNV-1a, at compile time");

Schema usual_schema() {
  Schema schema;
  schema.attribute<float>("mass", 2.0F).attribute<Four>("history").attribute<bool>("is_wet", true);
  schema.constant<float>("dt", 0.5F).constant<Four>("weights", Four{{1, 2, 3, 4}});
  return schema.array<Index>("histogram", 4).state("calm");
}

CPU_TEST("a name is refused if it is taken, shares a hash, or is too long") {
  CHECK_REFUSED("\"dt\" is a constant already", usual_schema().attribute<float>("dt"));
  CHECK_REFUSED("\"liquid\" has the same hash as \"costarring\"",
                Schema{}.attribute<float>("costarring").state("liquid"));
  CHECK_REFUSED("from 1 to 59 bytes", Schema{}.state(std::string(60, 'x')));
  CHECK_REFUSED("from 1 to 59 bytes", Schema{}.state(""));
  CHECK_REFUSED("limit", Schema{}.array<char>("vast", std::size_t{1} << 31));
  CHECK_REFUSED("\"id\" is an attribute already", row_of(Cpu{}, Schema{}.attribute<int>("id"), 1));
  const char padded[20] = "mass";
  CHECK(Name(padded).hash() == Name(std::string("mass")).hash());
}

BACKEND_TEST("the host refuses an unknown name, a wrong type and a write past the end") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 3);
  CHECK_REFUSED("\"mas\" is not declared", set.template span<float>("mas"));
  CHECK_REFUSED("has the type float, not double", set.set_constant(backend, "dt", 0.1));
  CHECK_REFUSED("is an attribute, not a constant", set.set_constant(backend, "mass", 0.1F));
  CHECK_REFUSED("is a state, not", set.reset(backend, "calm"));
  CHECK_REFUSED("has the type Vec<float, 3>, not Array<float, 3>",
                set.template span<Array<float, 3>>("position"));
  CHECK_REFUSED("do not fit \"mass\", which has 3",
                set.write(backend, "mass", std::vector<float>(2), 2));
  CHECK(set.template read<bool>(backend, "is_wet") == std::vector<bool>(3, true));
  CHECK(set.template span<float>("mass").size() == 13);
}

template <class View>
struct Weigh {
  View p;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const float weight = p.template constant<Four>("weights", i % 4);
    p.template attribute<Four>("history")(i, 3) =
        p.template attribute<float>("mass")[i] * p.template constant<float>("dt") * weight;
    fetch_add(p.template array<Index>("histogram")[i % 3], 1);
  }
};

template <class Backend>
void check_weighed(const Backend& backend, ParticleSet<Vec3f, Backend>& set, float dt) {
  const auto history = set.template read<Four>(backend, "history");
  REQUIRE(history.size() == 301);
  for (std::size_t i = 0; i < history.size(); ++i) {
    CHECK(history[i][3] == 2 * dt * static_cast<float>(1 + i % 4));
  }
  CHECK_SAME(set.template read<Index>(backend, "histogram"), {101, 100, 100, 0});
  set.reset(backend, "histogram");
}

SMALL_BACKEND_TEST("kernels reach attributes, constants and arrays by name, checked or not") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 301);
  for_each(backend, set, Weigh<ParticleView<Vec3f, Checks::off>>{set.template view<Checks::off>()});
  check_weighed(backend, set, 0.5F);
  set.set_constant(backend, "dt", 4.0F);
  set.reserve(backend, 2000);
  const Weigh<CheckedView> weigh{set.template view<Checks::on>()};
  for_each(backend, set, "calm", weigh);
  check_weighed(backend, set, 4);
  CHECK_REFUSED("\"wild\" is not declared", for_each(backend, set, "wild", weigh));
}

BACKEND_TEST("the most names that a set can have are all told apart") {
  const Backend backend;
  Schema schema;
  std::vector<Name> names;
  for (Index k = 0; k < 126; ++k) {
    names.emplace_back("value " + std::to_string(k));
    schema.constant<Index>(names.back().text(), k);
  }
  const auto p = row_of(backend, schema, 0);
  const auto sent = to_backend(backend, names);
  Buffer<Index, Backend> found(backend, names.size());
  const auto view = p.view();
  const auto in = sent.span();
  const auto out = found.span();
  for_each(backend, names.size(),
           [=] MORTREE_HOST_DEVICE(Index k) { out[k] = view.template constant<Index>(in[k]); });
  CHECK_SAME(to_host(backend, found), first_ids(126));
  CHECK_REFUSED("limit of 128 names", row_of(backend, schema.constant<int>("more", 1), 0));
}

template <class View>
struct Blunder {
  View p;
  int which;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (i != 133) return;
    if (which == 0) p.template attribute<float>("masss")[i] = 9;
    if (which == 1) p.template attribute<double>("mass")[i] = 9;
    if (which == 2) p.template attribute<Array<float, 5>>("history")(i, 4) = 9;
    if (which == 3) p.template attribute<float>("mass")[p.size()] = 9;
    if (which == 4) p.template attribute<float>("mass")[-(Offset{1} << 40)] = 9;
    if (which == 5) p.template attribute<Four>("history")(i, 4) = 9;
    if (which == 6) fetch_add(p.template array<Index>("histogram")[4], 1);
    if (which == 7) p.template attribute<float>("dt")[i] = 9;
    if (which == 8) p.set_state(i, "wild");
    if (which == 9) p.kill(p.size());
    if (which == 10)
      p.template attribute<float>("mass")[i] += p.template constant<Four>("weights", -1);
  }
};

SMALL_BACKEND_TEST("checked mode names the blunder and the thread, and the set stays usable") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 200);
  const char* const causes[] = {"the name \"masss\" is not declared",
                                "\"mass\" has the type float, not double",
                                "\"history\" has the length 4, not 5",
                                "index 200 is out of range for \"mass\", which has 200",
                                "index -1099511627776 is out of range for \"mass\"",
                                "array element 4 is out of range for \"history\", which has 4",
                                "index 4 is out of range for \"histogram\"",
                                "\"dt\" is a constant, not an attribute",
                                "the name \"wild\" is not declared",
                                "index 200 is out of range for \"kill\"",
                                "array element -1 is out of range for \"weights\""};
  const auto blunder = [&](int which) {
    for_each(backend, set, Blunder<CheckedView>{set.template view<Checks::on>(), which});
    set.check(backend);
  };
  for (int which = 0; which < 11; ++which) CHECK_REFUSED(causes[which], blunder(which));
  CHECK_REFUSED((std::is_same_v<Backend, Cpu> ? "in thread " : "in thread 133, in block 1"),
                blunder(0));

  set.update(backend);
  CHECK_SAME(set.template read<float>(backend, "mass"), std::vector<float>(200, 2));
  CHECK(same_bytes(set.template read<Four>(backend, "history"), std::vector<Four>(200)));
  CHECK_SAME(set.template read<float>(backend, "dt"), {0.5F});
}

SMALL_BACKEND_TEST("a wrong name or type is thrown with checks off too, and touches nothing") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 200);
  using View = ParticleView<Vec3f, Checks::off>;
  const auto blunder = [&](int which) {
    for_each(backend, 200, Blunder<View>{set.template view<Checks::off>(), which});
    backend.synchronize();
  };
  CHECK_REFUSED("the name \"masss\" is not declared", blunder(0));
  CHECK_REFUSED("\"mass\" has the type float, not double", blunder(1));
  CHECK_REFUSED("\"history\" has the length 4, not 5", blunder(2));
  CHECK_REFUSED("\"dt\" is a constant, not an attribute", blunder(7));
  CHECK_REFUSED("the name \"wild\" is not declared", blunder(8));
  CHECK_SAME(set.template read<float>(backend, "mass"), std::vector<float>(200, 2));
  CHECK_SAME(set.template read<std::uint8_t>(backend, "state"), std::vector<std::uint8_t>(200));
  CHECK(same_bytes(set.template read<Four>(backend, "history"), std::vector<Four>(200)));
}

#ifdef __CUDACC__
template <class View>
__global__ void weigh_with_shared_names(View given) {
  __shared__ SharedNames names;
  View p = given;
  p.load_names(names);
  const auto i = static_cast<Index>(blockIdx.x * 32 + threadIdx.y * 2 + threadIdx.x);
  if (i < p.size()) Weigh<View>{p}(i);
}

SMALL_GPU_TEST("a block can keep the names in shared memory") {
  const Cuda gpu;
  auto set = row_of(gpu, usual_schema(), 301);
  weigh_with_shared_names<<<10, dim3(2, 16)>>>(set.view<Checks::off>());
  check_weighed(gpu, set, 0.5F);
}
#endif

}  // namespace
}  // namespace mortree::test
