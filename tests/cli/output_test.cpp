#include <cmath>
#include <csignal>

#include "support.hpp"

namespace mortree::cli::test {

TEST_CASE_FIXTURE(Folder, "an .npy file is the same table, as float64") {
  write("p.xyz", "0 0 0\n3 4 0\n");
  summary("knn p.xyz -k 2 --exclude-self -o out.NPY");
  const std::string bytes = read("out.NPY");
  CHECK(contains(bytes, "f8', 'fortran_order': False, 'shape': (4, 3), }"));
  CHECK_EQ(bytes.size(), 128 + 12 * sizeof(double));
  CHECK(read_rows("out.NPY") == Rows{{0, 1, 5}, {0, -1, HUGE_VAL}, {1, 0, 5}, {1, -1, HUGE_VAL}});
  CHECK_EQ(listing(), "out.NPY p.xyz");
}

TEST_CASE_FIXTURE(Folder, "a bad output is refused before the input is read") {
  std::filesystem::create_directory(path("folder.csv"));
  check_refused("knn missing.xyz -k 1 -o out.txt", "out.txt: cannot write the extension '.txt'");
  check_refused("knn missing.xyz -k 1 -o ''", "expected .csv or .npy");
  check_refused("neighbors missing.xyz -r 1 -o nowhere/out.csv", "nowhere/out.csv: cannot write");
  check_refused("trace missing.obj missing.csv -o folder.csv", "folder.csv: cannot write");
  CHECK_EQ(listing(), "folder.csv");
}

TEST_CASE_FIXTURE(Folder, "an input is never overwritten, by any name") {
  const std::string table = "0,0,1,0,0,-1\n";
  write("t.obj", triangle_obj);
  write("in.csv", table);
  std::filesystem::create_symlink("in.csv", path("link.csv"));
  for (const char* arguments :
       {"knn in.csv -k 1 -o ./in.csv", "neighbors t.obj -r 1 --queries in.csv -o link.csv",
        "trace t.obj in.csv -o in.csv"}) {
    check_refused(arguments, "would overwrite an input");
  }
  CHECK_EQ(read("in.csv"), table);
}

TEST_CASE_FIXTURE(Folder, "replacing a file keeps its permissions and the links to it") {
  using std::filesystem::perms;
  write("p.xyz", "0 0 0\n");
  write("real.csv", "old");
  std::filesystem::permissions(path("real.csv"), perms::owner_read | perms::owner_write);
  std::filesystem::create_symlink("real.csv", path("link.csv"));
  summary("knn p.xyz -k 1 -o link.csv");
  CHECK_EQ(read("real.csv"), "query,id,distance\n0,0,0\n");
  CHECK((std::filesystem::status(path("real.csv")).permissions() & perms::others_all) ==
        perms::none);
}

TEST_CASE_FIXTURE(Folder, "a failure leaves the old file and no other") {
  write("out.csv", "old");
  check_refused("knn missing.xyz -k 1 -o out.csv", "missing.xyz");
  // A limit on file size fails a write as a full disk does.
  check_fails(R"(ulimit -f 64; mortree knn "$DATA/galaxy.xyz" -k 16 -o out.csv)", 1,
              "out.csv: cannot write");
  CHECK_EQ(read("out.csv"), "old");
  CHECK_EQ(listing(), "out.csv");
}

TEST_CASE_FIXTURE(Folder, "an interrupt leaves no file") {
  write("p.xyz", "0 0 0\n");
  const Outcome outcome = shell(R"(
    "$PROGRAM" knn p.xyz -k 50000000 -o out.csv --backend cpu &
    while kill -0 $! && ! [ -s .mortree-* ]; do sleep 0.01; done
    kill $!
    wait $!)");
  CHECK_EQ(outcome.status, 128 + SIGTERM);
  CHECK_EQ(listing(), "p.xyz");
}

TEST_CASE_FIXTURE(Folder, "a failed write to standard output is an error") {
  check_refused(R"(info "$DATA/galaxy.xyz" >/dev/full)", "cannot write to standard output");
  check_refused("--help >/dev/full", "cannot write to standard output");
}

}  // namespace mortree::cli::test
