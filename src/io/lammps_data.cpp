#include <optional>
#include <utility>

#include "number.hpp"
#include "particles.hpp"
#include "readers.hpp"
#include "text.hpp"

// The files of LAMMPS's read_data and write_data: a title, a header, then sections.
namespace mortree::io::detail {
namespace {

constexpr std::size_t image_flags = 3;

struct AtomStyle {
  std::string_view name;
  std::size_t x_column;
  std::size_t width;      ///< Without image flags.
  bool has_more = false;  ///< Whether further columns depend on the input script.
};

constexpr AtomStyle atom_styles[] = {
    {"angle", 3, 6},      {"atomic", 2, 5},    {"body", 4, 7},         {"bond", 3, 6},
    {"bpm/sphere", 5, 8}, {"charge", 3, 6},    {"dielectric", 3, 14},  {"dielectric", 4, 15},
    {"dipole", 3, 9},     {"dpd", 3, 6},       {"edpd", 4, 7},         {"electron", 5, 8},
    {"ellipsoid", 4, 7},  {"full", 4, 7},      {"hybrid", 2, 5, true}, {"line", 5, 8},
    {"mdpd", 3, 6},       {"molecular", 3, 6}, {"peri", 4, 7},         {"smd", 10, 13},
    {"sph", 5, 8},        {"sphere", 4, 7},    {"spin", 2, 9},         {"tdpd", 2, 5, true},
    {"template", 5, 8},   {"tri", 5, 8},       {"wavepacket", 8, 11}};

/// Moves to the next line that holds more than a comment.
bool next_statement(LineReader& lines, std::string_view& line) {
  while (lines.next(line)) {
    if (!without_comment(line).empty()) return true;
  }
  return false;
}

bool is_section_name(std::string_view line) {
  const char first = to_lower(trim(line).front());
  return first >= 'a' && first <= 'z';
}

struct Header {
  std::optional<std::size_t> atoms;
  bool has_bonds = false;
  Cell3d cell{};
  Vec3d origin{};
  std::size_t box_line = 0;  ///< The last that describes the box, or 0.
};

/// A header line: numbers, then the keyword that says what they are.
class HeaderLine {
 public:
  HeaderLine(std::string_view line, std::size_t number)
      : text_(without_comment(line)), line_(number) {
    WordList words;
    split_words(text_, words);
    for (const std::string_view word : words) {
      if (keyword_.empty() && !is_section_name(word)) {
        values_.push_back(word);
      } else {
        keyword_ += (keyword_.empty() ? "" : " ") + to_lower(word);
      }
    }
  }

  /// Lines that say nothing of the atoms or the box are passed over, since a fix may add its own.
  void apply(Header& header) const {
    if (keyword_ == "atoms") header.atoms = count();
    if (keyword_ == "bonds") header.has_bonds = count() > 0;
    if (apply_to_box(header.cell.vectors, header.origin)) {
      header.box_line = line_;
    } else if (is_meant_for_box()) {
      fail_at_line(line_, "cannot read the box from ", quote(text_));
    }
  }

  bool starts_box() const { return !values_.empty() && is_one_of(keyword_, {"xlo xhi", "avec"}); }

 private:
  bool apply_to_box(Vec3d* vectors, Vec3d& origin) const {
    constexpr std::string_view bounds_names[] = {"xlo xhi", "ylo yhi", "zlo zhi"};
    constexpr std::string_view vector_names[] = {"avec", "bvec", "cvec"};
    for (int axis = 0; axis < 3; ++axis) {
      if (keyword_ == bounds_names[axis]) {
        const Vec3d bounds = reals(2);
        origin[axis] = bounds[0];
        vectors[axis][axis] = box_length(bounds[0], bounds[1], line_);
        return true;
      }
      if (keyword_ == vector_names[axis]) {
        vectors[axis] = reals(3);
        return true;
      }
    }
    if (keyword_ == "xy xz yz") {
      const Vec3d tilts = reals(3);
      vectors[1].x = tilts[0];
      vectors[2].x = tilts[1];
      vectors[2].y = tilts[2];
      return true;
    }
    if (keyword_ != "abc origin") return false;
    origin = reals(3);
    return true;
  }

  bool is_meant_for_box() const {
    const std::string text = to_lower(text_);
    const auto names = {"xlo", "ylo", "zlo", "xy", "avec", "bvec", "cvec"};
    return std::any_of(names.begin(), names.end(),
                       [&](const char* name) { return text.find(name) != text.npos; });
  }

  std::size_t count() const {
    const auto value = values_.size() == 1 ? parse_integer(values_[0]) : std::nullopt;
    if (!value || *value < 0) fail_at_line(line_, "expected a count before ", quote(keyword_));
    return static_cast<std::size_t>(*value);
  }

  Vec3d reals(std::size_t count) const {
    if (values_.size() != count) {
      fail_at_line(line_, "expected ", count, " numbers before ", quote(keyword_));
    }
    Vec3d result{};
    for (std::size_t i = 0; i < count; ++i) {
      result[static_cast<int>(i)] = parse_scientific<double>(values_[i], line_);
    }
    return result;
  }

  std::string_view text_;
  WordList values_;
  std::string keyword_;
  std::size_t line_;
};

/// Calls `use` with each line of the header, for as long as it returns true. The first line is a
/// title, whatever it holds, and so is any text between that and the first number.
template <class Use>
void for_each_header_line(std::string_view text, Use use) {
  LineReader lines(text);
  std::string_view line;
  lines.next(line);
  for (bool has_begun = false; next_statement(lines, line);) {
    if (is_section_name(line)) {
      if (has_begun) return;
    } else {
      has_begun = true;
      if (!use(HeaderLine(line, lines.number()))) return;
    }
  }
}

struct AtomsSection {
  LineReader rows{{}};  ///< Stands before the first.
  std::size_t line = 0;
  std::string_view hint;  ///< The comment after the section's name.
  std::size_t count = 0;
  std::size_t width = 0;

  template <class Use>
  void for_each_row(Use use) const {
    LineReader lines = rows;
    std::string_view row;
    WordList words;
    for (std::size_t i = 0; i < count && next_statement(lines, row); ++i) {
      split_words(without_comment(row), words);
      if (words.size() != width) {
        fail_at_line(lines.number(), "the atom has ", words.size(), " columns, but the first has ",
                     width);
      }
      use(words, lines.number());
    }
  }
};

AtomsSection find_atoms(std::string_view text, std::size_t declared) {
  LineReader lines(text);
  std::string_view line;
  lines.next(line);
  AtomsSection section;
  for (bool is_inside = false; next_statement(lines, line);) {
    if (is_section_name(line)) {
      is_inside = equals_any_case(without_comment(line), "atoms");
      if (!is_inside) continue;
      if (section.line != 0) fail_at_line(lines.number(), "a second Atoms section");
      section = {lines, lines.number(), line.substr(std::min(line.find('#'), line.size()))};
    } else if (is_inside && section.count++ == 0) {
      WordList words;
      split_words(without_comment(line), words);
      section.width = words.size();
    }
  }
  if (section.line == 0 && declared > 0) {
    fail("the header declares ", declared, " atoms, but there is no Atoms section");
  }
  if (section.count != declared) {
    fail_at_line(section.line, "the header declares ", declared, " atoms, but the section has ",
                 section.count);
  }
  return section;
}

/// None if the comment names no style. An accelerator's suffix, as in atomic/kk, is passed over.
std::optional<std::size_t> hinted_x_column(const AtomsSection& section) {
  std::string_view hint = section.hint.substr(section.hint.empty() ? 0 : 1);
  std::string name = to_lower(take_word(hint));
  name = name.substr(0, std::min(name.find("/kk"), name.find(':')));
  const AtomStyle* named = nullptr;
  for (const AtomStyle& style : atom_styles) {
    if (style.name != name) continue;
    named = &style;
    if (section.width == style.width || section.width == style.width + image_flags ||
        (style.has_more && section.width > style.width)) {
      return style.x_column;
    }
  }
  if (named == nullptr) return std::nullopt;
  fail_at_line(section.line, "atom style ", name, " has ", named->width, " columns, or ",
               named->width + image_flags, " with image flags, but these atoms have ",
               section.width);
}

/// Whether three columns lie within the bounds of the box.
bool is_near_box(const Header& header, const WordList& words, std::size_t x_column) {
  for (int axis = 0; axis < 3; ++axis) {
    double low = header.origin[axis];
    double high = low;
    for (const Vec3d& vector : header.cell.vectors) (vector[axis] < 0 ? low : high) += vector[axis];
    double value = 0;
    parse_real(words[x_column + static_cast<std::size_t>(axis)], value);
    if (value < low || value > high) return false;
  }
  return true;
}

/// Every style of 5 to 7 columns ends in x, y and z, so the count decides. The exception is hybrid,
/// which has them after the id and the type. It shows in bonds between atoms that have no place for
/// a molecule, or in a box that fits only those columns.
std::size_t inferred_x_column(const AtomsSection& section, const Header& header) {
  const bool has_flags = section.width >= 5 + image_flags;
  const std::size_t width = section.width - (has_flags ? image_flags : 0);
  if (width < 5) {
    fail_at_line(section.line, "an atom needs an id, a type, x, y and z, but these have ", width,
                 " columns");
  }
  bool is_common = width <= 7;
  bool is_molecular = true;
  bool last_fit = true;
  bool hybrid_fits = true;
  section.for_each_row([&](const WordList& words, std::size_t) {
    for (std::size_t i = width; i < words.size(); ++i) {
      is_common = is_common && parse_integer(words[i]);
    }
    is_molecular = is_molecular && (parse_integer(words[2]) > 0 || is_section_name(words[2]));
    last_fit = last_fit && is_near_box(header, words, width - 3);
    hybrid_fits = hybrid_fits && is_near_box(header, words, 2);
  });
  const bool may_be_hybrid =
      width > 5 && !is_molecular && (header.has_bonds || (hybrid_fits && !last_fit));
  if (!is_common || may_be_hybrid) {
    fail_at_line(section.line, "these ", section.width, " columns may be of several atom styles; ",
                 "name the style, as in 'Atoms # hybrid'");
  }
  return width - 3;
}

Header read_header(std::string_view text) {
  Header header;
  for_each_header_line(text, [&](const HeaderLine& line) {
    line.apply(header);
    return true;
  });
  return header;
}

}  // namespace

bool is_lammps_data(std::string_view text) {
  constexpr std::size_t longest_header = 4096;
  bool has_box = false;
  for_each_header_line(text.substr(0, longest_header), [&](const HeaderLine& line) {
    has_box = line.starts_box();
    return !has_box;
  });
  return has_box;
}

template <class T>
Model<T> read_lammps_data(std::string_view text) {
  Header header = read_header(text);
  if (!header.atoms) {
    fail("not a LAMMPS data file: no line such as '100 atoms' follows the title on line 1");
  }
  Model<T> model;
  open_empty_axes(header.cell);
  if (header.box_line != 0) model.cell = narrow_cell<T>(header.cell, header.box_line);

  const AtomsSection section = find_atoms(text, *header.atoms);
  if (section.count == 0) return model;
  const std::optional<std::size_t> hinted = hinted_x_column(section);
  const std::size_t x = hinted ? *hinted : inferred_x_column(section, header);
  std::vector<Atom<T>> atoms;
  atoms.reserve(section.count);
  section.for_each_row([&](const WordList& words, std::size_t line) {
    const auto real = [&](std::size_t column) { return parse_scientific<T>(words[column], line); };
    atoms.push_back({parse_atom_id(words[0], line), line, {real(x), real(x + 1), real(x + 2)}});
  });
  model.vertices = positions_by_id(std::move(atoms));
  return model;
}

template Model<float> read_lammps_data(std::string_view);
template Model<double> read_lammps_data(std::string_view);

}  // namespace mortree::io::detail
