#include "support.hpp"

namespace mortree::cli::test {

TEST_CASE_FIXTURE(Folder, "help and the version need no other argument") {
  const std::pair<std::string, std::string> cases[] = {{"--version", "mortree "},
                                                       {"--help", "neighbors"},
                                                       {"knn --help", "--exclude-self"},
                                                       {"trace --help", "--backend"}};
  for (const auto& [arguments, expected] : cases) {
    const Outcome outcome = shell("mortree " + arguments);
    CHECK_EQ(outcome.status, 0);
    CHECK(contains(outcome.out, expected));
  }
}

TEST_CASE_FIXTURE(Folder, "common options go before or after the command") {
  write("t.obj", triangle_obj);
  const std::string flags = " --json --double --leaf-size 7 --backend " + backend();
  for (const std::string& arguments : {flags + " info t.obj", " info t.obj" + flags}) {
    const Outcome outcome = shell(R"("$PROGRAM")" + arguments);
    CHECK(contains(outcome.out, R"("precision":"double")"));
    CHECK(contains(outcome.out, R"("leaf_size":7)"));
    CHECK(contains(outcome.out, R"("backend":")" + backend()));
  }
}

TEST_CASE_FIXTURE(Folder, "the text summary says what was found, where and how fast") {
  const Outcome outcome = shell(R"(mortree trace "$DATA/knot.ply" "$DATA/rays.csv" | tr -s ' ')");
  CHECK(contains(outcome.out, "\nhits 180\nbackend " + backend() + "\ndevice "));
  for (const char* time : {"\nload_ms ", "\nbuild_ms ", "\nquery_ms "}) {
    CHECK(contains(outcome.out, time));
  }
}

TEST_CASE_FIXTURE(Folder, "auto takes the GPU for long work if there is one, and cuda insists") {
  write("t.obj", triangle_obj);
  const std::string info = R"("$PROGRAM" info t.obj --json)";
  CHECK(contains(shell(info).out, R"("backend":"cpu")"));

  // Few of these rays hit, so they are quicker than the estimate.
  const std::string render =
      R"(OMP_NUM_THREADS=1 "$PROGRAM" render t.obj -o t.png --width 200 --height 200 --json)";
  CHECK(contains(shell(render).out, has_gpu() ? R"("backend":"cuda")" : R"("backend":"cpu")"));

  const std::string without_gpu = "CUDA_VISIBLE_DEVICES=-1 " + render;
  CHECK(contains(shell(without_gpu).out, R"("backend":"cpu")"));
  check_fails(without_gpu + " --backend cuda", 1, "--backend cuda: ");
}

TEST_CASE_FIXTURE(Folder, "bad usage ends with status 2") {
  check_fails("mortree", 2, "command is required");
  check_fails("mortree raycast a b", 2, "'raycast' is not a command (the commands are info, build");
  check_fails("mortree --fast 1", 2, "unexpected arguments: --fast 1; see mortree --help");
  check_fails("mortree info a b c", 2, "unexpected arguments: b c; see mortree info --help");
  check_fails("mortree info", 2, "FILE");
  check_fails("mortree info a.ply b.ply", 2, "b.ply");
  check_fails("mortree info a.ply --backend metal", 2, "metal");
  check_fails("mortree knn a.ply", 2, "see mortree knn --help");
  check_fails("mortree knn a.ply -k 1.5", 2, "whole number, not '1.5'; see mortree knn --help");
  check_fails("mortree neighbors a.ply -r 1,5", 2, "the radius needs a number");
  check_fails("mortree trace a.ply", 2, "RAYS");
}

TEST_CASE_FIXTURE(Folder, "a number out of its range is bad input") {
  check_refused("knn a.ply -k -1", "k must be from 0 to 2147483647, not -1");
  check_refused("knn a.ply -k 99999999999999999999", "k must be from 0");
  check_refused("neighbors a.ply -r -5", "the radius must be zero or more, not -5");
  check_refused("neighbors a.ply -r nan", "the radius must be zero or more, not nan");
  check_refused("info a.ply --leaf-size 0", "--leaf-size must be from 1");
  check_refused("knn a.ply -k 1 --batch-size 0", "--batch-size must be from 1");
}

}  // namespace mortree::cli::test
