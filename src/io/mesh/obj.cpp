#include <istream>
#include <map>
#include <streambuf>
#include <utility>

#include "io/mesh/triangulate.hpp"
#include "io/number.hpp"
#include "io/readers.hpp"
#include "io/text.hpp"

// Under its own namespace this copy cannot clash with a user's, which may be of another version or
// precision.
#define tinyobj mortree_tinyobj
#define TINYOBJLOADER_IMPLEMENTATION
#define TINYOBJLOADER_USE_DOUBLE
#include <tiny_obj_loader.h>
#undef tinyobj

// Wavefront OBJ. tinyobjloader splits the faces into indices. The lines, the numbers and every
// check are this file's own, so that a damaged file is refused with its line.
namespace mortree::io::detail {
namespace {

/// Whether this is v, v/vt, v//vn or v/vt/vn, with a v that fits an int.
bool is_corner(std::string_view word) {
  const std::size_t slash = std::min(word.find('/'), word.size());
  const auto vertex = parse_integer(word.substr(0, slash));
  const auto is_allowed = [](char c) { return is_digit(c) || c == '/' || c == '-' || c == '+'; };
  return vertex && *vertex >= -max_count && *vertex <= max_count &&
         std::all_of(word.begin() + slash, word.end(), is_allowed);
}

/// Whether the first word of a line is what is left of a vertex or a face: a number from a broken
/// line, or a v or an f that is a capital or is joined to something else.
bool is_damaged_geometry(std::string_view word) {
  if (word == "v" || word == "f") return false;
  const auto is_letter = [](char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; };
  if (is_corner(word) || (is_number(word) && !is_letter(word[0]))) return true;
  const auto letter = std::find_if(word.begin(), word.end(), is_letter);
  if (letter == word.end()) return false;
  return contains("vf", to_lower(*letter)) && (letter + 1 == word.end() || !is_letter(letter[1]));
}

/// The names after usemtl, in order of first use.
struct Materials {
  void use(std::string_view line) {
    take_word(line);
    // 3ds Max writes names such as "Material #25", so here a comment needs a space after its #.
    const std::string_view name = trim(line.substr(0, line.find(" # ")));
    current = -1;
    if (name.empty()) return;
    const auto [entry, is_new] = indices.emplace(name, static_cast<Index>(names.size()));
    if (is_new) names.emplace_back(name);
    current = entry->second;
  }

  std::vector<std::string> names;
  std::map<std::string_view, Index> indices;
  Index current = -1;
};

/// Hands tinyobjloader one checked statement at a time, so that its callbacks know their line. Left
/// alone, it stumbles over continued lines and comments after a face, and skips what it can't read.
class StatementFeed : public std::streambuf {
 public:
  explicit StatementFeed(std::string_view text) : lines_(text) {}

  std::size_t line() const { return line_; }
  std::string_view arguments() const { return arguments_; }
  const Materials& materials() const { return materials_; }

 private:
  int_type underflow() override {
    while (read_statement()) {
      std::string_view rest(statement_.data(), statement_.size() - 1);
      const std::string_view keyword = take_word(rest);
      arguments_ = rest;
      check(keyword);
      if (keyword == "usemtl") materials_.use(first_line_);
      if (keyword != "v" && keyword != "f") continue;
      std::string& fed = keyword == "v" ? bare_vertex_ : statement_;
      setg(fed.data(), fed.data(), fed.data() + fed.size());
      return traits_type::to_int_type(fed.front());
    }
    return traits_type::eof();
  }

  bool read_statement() {
    std::string_view line;
    if (!lines_.next(line)) return false;
    line_ = lines_.number();
    first_line_ = line;
    statement_ = without_comment(line);
    while (!statement_.empty() && statement_.back() == '\\') {
      statement_.back() = ' ';
      LineReader ahead = lines_;
      if (!ahead.next(line)) fail_at_line(line_, "the file is cut off after a backslash");
      // A name or a Windows path may end in a backslash too, and must not swallow geometry.
      if (std::string_view words = line; is_one_of(take_word(words), {"v", "f"})) break;
      lines_ = ahead;
      statement_ += without_comment(line);
    }
    statement_ += '\n';
    return true;
  }

  void check(std::string_view keyword) const {
    if (is_damaged_geometry(keyword)) {
      fail_at_line(line_, quote(keyword), " is not an OBJ statement");
    }
    if (keyword == "surf") fail_at_line(line_, "free-form surfaces are not read; export polygons");
    if (keyword != "f") return;
    std::string_view rest = arguments_;
    std::size_t corners = 0;
    for (auto word = take_word(rest); !word.empty(); word = take_word(rest), ++corners) {
      if (!is_corner(word)) fail_at_line(line_, quote(word), " is not a vertex index");
    }
    if (corners < 3) fail_at_line(line_, "a face needs 3 corners, but this has ", corners);
  }

  LineReader lines_;
  std::string statement_;
  std::string bare_vertex_ = "v \n";  ///< Without the space, it would be skipped.
  std::string_view first_line_;       ///< The statement's first line, with its comment.
  std::string_view arguments_;
  Materials materials_;
  std::size_t line_ = 0;
};

template <class T>
class ObjReader {
 public:
  ObjReader(std::string_view text, const Request& request) : feed_(text), request_(request) {}

  Model<T> read() {
    mortree_tinyobj::callback_t callbacks;
    callbacks.vertex_cb = [](void* self, double, double, double, double) {
      static_cast<ObjReader*>(self)->add_vertex();
    };
    callbacks.index_cb = [](void* self, mortree_tinyobj::index_t* corners, int count) {
      static_cast<ObjReader*>(self)->add_face(corners, count);
    };
    std::istream stream(&feed_);
    stream.exceptions(std::ios::badbit);  // Otherwise the stream swallows the feed's errors.
    std::string error;
    if (!mortree_tinyobj::LoadObjWithCallback(stream, callbacks, this, nullptr, nullptr, &error)) {
      fail_at_line(feed_.line(), printable(error));
    }

    if (highest_index_ > vertex_count()) {
      fail_at_line(highest_index_line_, "vertex index ", highest_index_,
                   " is out of range; the file has ", vertex_count(), " vertices");
    }
    if (model_.vertices.empty()) fail("the file has no vertices");
    if (!request_.is_for_queries) set_triangles(model_, polygons_, /*first_face_number=*/1);
    model_.material_names = feed_.materials().names;
    return std::move(model_);
  }

 private:
  Index vertex_count() const { return static_cast<Index>(model_.vertices.size()); }

  // tinyobjloader gives 0 for a bad or missing number, doesn't round good ones correctly, and
  // overflows an int on a long exponent. So it never sees the digits, and they mean the same here
  // as in every other format.
  void add_vertex() {
    if (vertex_count() == max_count) fail("more than ", max_count, " vertices");
    std::string_view rest = feed_.arguments();
    Vec<T, 3> vertex{};
    for (int axis = 0; axis < 3; ++axis) {
      const std::string_view word = take_word(rest);
      const NumberStatus status = parse_real(word, vertex[axis]);
      if (is_accepted(status, request_.must_be_finite())) continue;
      fail_at_line(feed_.line(), describe_skippable<T>(status, word));
    }
    // A weight or a colour may follow, but a word means that a line break was lost.
    for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
      if (!is_number(word)) fail_at_line(feed_.line(), quote(word), " is not a number");
    }
    model_.vertices.push_back(vertex);
  }

  void add_face(const mortree_tinyobj::index_t* corners, int count) {
    for (int i = 0; i < count; ++i) {
      const Index index = corners[i].vertex_index;
      if (index == 0)
        fail_at_line(feed_.line(), "vertex index 0 is out of range; OBJ counts from 1");
      if (index < -vertex_count()) {
        fail_at_line(feed_.line(), "vertex index ", index, " is out of range; only ",
                     vertex_count(), " vertices come before it");
      }
      // A positive index may refer to a vertex further down, so it is checked at the end.
      if (index > highest_index_) {
        highest_index_ = index;
        highest_index_line_ = feed_.line();
      }
      polygons_.corners.push_back(index > 0 ? index - 1 : vertex_count() + index);
    }
    polygons_.close();
    polygons_.materials.push_back(feed_.materials().current);
  }

  StatementFeed feed_;
  const Request& request_;
  Model<T> model_;
  Polygons polygons_;
  Index highest_index_ = 0;
  std::size_t highest_index_line_ = 0;
};

}  // namespace

template <class T>
Model<T> read_obj(std::string_view bytes, const Request& request) {
  return ObjReader<T>(as_text(bytes), request).read();
}

template Model<float> read_obj(std::string_view, const Request&);
template Model<double> read_obj(std::string_view, const Request&);

}  // namespace mortree::io::detail
