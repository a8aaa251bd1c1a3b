#pragma once

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <ostream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

// These tests run the real program. Three environment variables point them elsewhere:
//
//   MORTREE_PROGRAM    the program; by default the one that was built with the tests
//   MORTREE_DATA_DIR   the project's data folder
//   MORTREE_BACKEND    cpu (the default) or cuda
namespace mortree::cli::test {

using Row = std::vector<double>;
using Rows = std::vector<Row>;

template <class Keep>
Rows only(const Rows& rows, Keep keep) {
  Rows kept;
  std::copy_if(rows.begin(), rows.end(), std::back_inserter(kept), keep);
  return kept;
}

std::string backend();
bool has_gpu();
std::filesystem::path data_file(const std::string& name);

struct Outcome {
  int status;
  std::string out, err;
};

/// The members of a JSON object. A string loses its quotes; anything else stays as JSON.
struct Fields {
  std::map<std::string, std::string> members;

  const std::string& operator[](const std::string& name) const { return members.at(name); }
  double number(const std::string& name) const { return std::stod(members.at(name)); }
};

/// An empty folder to run commands in, which is removed after the test.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  std::filesystem::path path(const std::string& name) const { return root_ / "work" / name; }
  void write(const std::string& name, const std::string& bytes) const;
  std::string read(const std::string& name) const;
  Rows read_rows(const std::string& name) const;

  /// All names in the folder, sorted, between spaces.
  std::string listing() const;

  /// Runs a shell script, in which $PROGRAM is the program, $DATA the data folder, and `mortree`
  /// the program on the back end under test.
  Outcome shell(const std::string& script) const;

  /// Runs `mortree ARGUMENTS --json`, which must succeed.
  Fields summary(const std::string& arguments) const;

  /// Checks that the script ends with this status, and prints one line of error that holds `cause`.
  void check_fails(const std::string& script, int status, const std::string& cause) const;

  /// The same for `mortree ARGUMENTS` and the status of bad input.
  void check_refused(const std::string& arguments, const std::string& cause) const;

 private:
  std::filesystem::path root_;
};

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != text.npos;
}

/// The triangle (0,0,0), (1,0,0), (0,1,0).
inline constexpr const char* triangle_obj = "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n";

}  // namespace mortree::cli::test
