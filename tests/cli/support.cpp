#include "support.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include <mortree/io.hpp>

namespace mortree::cli::test {
namespace {

namespace fs = std::filesystem;

std::string setting(const char* name, const char* fallback) {
  const char* const value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : fallback;
}

std::string for_shell(const fs::path& path) {
  std::string word = "'";
  for (const char c : fs::absolute(path).string()) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace

std::string backend() { return setting("MORTREE_BACKEND", "cpu"); }

bool has_gpu() {
  // Any other failure must fail the tests, and not skip them.
  const Outcome outcome = Folder().shell(R"("$PROGRAM" info "$DATA/galaxy.xyz" --backend cuda)");
  return !contains(outcome.err, "no GPU was found") && !contains(outcome.err, "without CUDA");
}

fs::path data_file(const std::string& name) {
  return fs::path(setting("MORTREE_DATA_DIR", MORTREE_DATA_DIR)) / name;
}

Folder::Folder() {
  std::string name = (fs::temp_directory_path() / "mortree-cli-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  root_ = name;
  fs::create_directory(path(""));
}

Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

void Folder::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(path(name), std::ios::binary) << bytes;
}

std::string Folder::read(const std::string& name) const { return read_file(path(name)); }

Rows Folder::read_rows(const std::string& name) const {
  const auto table = io::load_table<double>(path(name));
  Rows rows;
  for (std::size_t row = 0; row < table.rows; ++row) {
    const double* const first = &table.values[row * table.columns];
    rows.emplace_back(first, first + table.columns);
  }
  return rows;
}

std::string Folder::listing() const {
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(path(""))) names.insert(entry.path().filename());
  std::string all;
  for (const std::string& name : names) all += (all.empty() ? "" : " ") + name;
  return all;
}

Outcome Folder::shell(const std::string& script) const {
  std::ostringstream command;
  command << "PROGRAM=" << for_shell(setting("MORTREE_PROGRAM", MORTREE_PROGRAM)) << "\n"
          << "DATA=" << for_shell(data_file("")) << "\n"
          << R"(mortree() { "$PROGRAM" --backend )" << backend() << R"( "$@"; })" << '\n'
          << "cd " << for_shell(path("")) << " && (" << script << "\n) >../out 2>../err";
  const int status = std::system(command.str().c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(root_ / "out"),
          read_file(root_ / "err")};
}

Fields Folder::summary(const std::string& arguments) const {
  const Outcome outcome = shell("mortree " + arguments + " --json");
  INFO(arguments);
  REQUIRE_EQ(outcome.err, "");
  REQUIRE_EQ(outcome.status, 0);
  const auto object = nlohmann::json::parse(outcome.out);
  Fields fields;
  for (const auto& [name, value] : object.items()) {
    fields.members[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  CHECK_EQ(fields["backend"], backend());
  return fields;
}

void Folder::check_fails(const std::string& script, int status, const std::string& cause) const {
  const Outcome outcome = shell(script);
  INFO(script, "\n", outcome.err);
  CHECK_EQ(outcome.status, status);
  CHECK_EQ(outcome.out, "");
  CHECK_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1);
  CHECK(contains(outcome.err, cause));
}

void Folder::check_refused(const std::string& arguments, const std::string& cause) const {
  check_fails("mortree " + arguments, 1, cause);
}

}  // namespace mortree::cli::test
