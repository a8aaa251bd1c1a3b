#include <optional>

#include "number.hpp"
#include "particles.hpp"
#include "readers.hpp"
#include "table_layout.hpp"
#include "text.hpp"

// Frames of XYZ, each a count, a comment and the atoms. The comment may hold key=value pairs, as
// the extended XYZ specification of libAtoms describes.
namespace mortree::io::detail {
namespace {

/// Removes a key or a value from the start of a comment, and returns it with its quotes or
/// brackets.
std::string_view take_token(std::string_view& rest, bool is_key) {
  rest = trim(rest);
  std::size_t end = 0;
  if (!rest.empty() && contains("\"'", rest[0])) {
    for (end = 1; end < rest.size() && rest[end] != rest[0]; ++end) {
      if (rest[end] == '\\') ++end;
    }
    end = std::min(end + 1, rest.size());
  } else {
    for (int depth = 0; end < rest.size(); ++end) {
      const char c = rest[end];
      if (depth <= 0 && (is_blank(c) || (is_key && c == '='))) break;
      if (!is_key) depth += int{contains("[{", c)} - int{contains("]}", c)};
    }
  }
  const std::string_view token = rest.substr(0, end);
  rest = trim(rest.substr(end));
  return token;
}

/// The entries of an array, however it is quoted, nested or separated.
WordList entries(std::string_view value, std::string_view separators = " \t\"'[]{},;") {
  WordList words;
  for (std::size_t begin = value.find_first_not_of(separators); begin != value.npos;) {
    const std::size_t end = std::min(value.find_first_of(separators, begin), value.size());
    words.push_back(value.substr(begin, end - begin));
    begin = value.find_first_not_of(separators, end);
  }
  return words;
}

/// The entries of the keys that matter here; none if a key is absent.
struct Keys {
  WordList lattice;
  WordList pbc;
  WordList properties;
};

Keys parse_keys(std::string_view comment) {
  Keys keys;
  while (!comment.empty()) {
    const WordList key = entries(take_token(comment, /*is_key=*/true));
    if (!starts_with(comment, "=")) continue;
    comment.remove_prefix(1);
    const std::string_view value = take_token(comment, /*is_key=*/false);
    if (key.size() != 1) continue;
    if (equals_any_case(key[0], "lattice")) keys.lattice = entries(value);
    if (equals_any_case(key[0], "pbc")) keys.pbc = entries(value);
    if (equals_any_case(key[0], "properties") && contains(value, ':')) {
      keys.properties = entries(value, " \t\"':");
    }
  }
  // A plain comment may say "lattice = fcc" or "lattice=5.43".
  if (keys.properties.empty() && count_cells({keys.lattice}, is_number) < 2) keys.lattice.clear();
  return keys;
}

bool parse_flag(std::string_view word, std::size_t line) {
  const std::string flag = to_lower(word);
  if (is_one_of(flag, {"t", "true", "1"})) return true;
  if (is_one_of(flag, {"f", "false", "0"})) return false;
  fail_at_line(line, quote(word), " in pbc is neither T nor F");
}

Cell3d parse_cell(const Keys& keys, std::size_t line) {
  const std::size_t count = keys.lattice.size();
  if (count != 9 && count != 3) {
    fail_at_line(line, "Lattice needs 9 numbers, or 3 lengths, in quotes, but has ", count);
  }
  Cell3d cell{};
  for (int i = 0; i < static_cast<int>(count); ++i) {
    cell.vectors[count == 9 ? i / 3 : i][i % 3] =
        parse_scientific<double>(keys.lattice[static_cast<std::size_t>(i)], line);
  }
  open_empty_axes(cell);
  if (keys.pbc.empty()) return cell;
  if (keys.pbc.size() != 3 && keys.pbc.size() != 1) {
    fail_at_line(line, "pbc needs 3 flags, but has ", keys.pbc.size());
  }
  for (std::size_t axis = 0; axis < 3; ++axis) {
    cell.periodic[static_cast<int>(axis)] = parse_flag(keys.pbc[axis % keys.pbc.size()], line);
  }
  return cell;
}

struct Columns {
  std::size_t x = 0;
  std::size_t width = 0;
};

Columns parse_properties(const WordList& fields, std::size_t line) {
  std::optional<std::size_t> x;
  std::size_t width = 0;
  for (std::size_t i = 0; i < fields.size(); i += 3) {
    const auto count = i + 2 < fields.size() ? parse_integer(fields[i + 2]) : std::nullopt;
    if (!count || *count < 1 || *count > max_count) {
      fail_at_line(line, "Properties must be triples such as pos:R:3, but ", quote(fields[i]),
                   " has no count");
    }
    if (*count == 3 && is_one_of(to_lower(fields[i]), {"pos", "positions"})) x = width;
    width += static_cast<std::size_t>(*count);
  }
  if (!x) fail_at_line(line, "Properties has no pos:R:3");
  return {*x, width};
}

bool next_atom(LineReader& lines, std::string_view& line) {
  while (lines.next_filled(line)) {
    if (!is_comment(line)) return true;
  }
  return false;
}

struct Frame {
  std::size_t count = 0;
  std::string_view comment;
  LineReader atoms{{}};  ///< Stands after the comment.
};

std::optional<Frame> take_heading(LineReader& lines) {
  const std::optional<std::size_t> count = take_count(lines);
  if (!count) return std::nullopt;
  std::string_view comment;
  lines.next(comment);
  return Frame{*count, comment, lines};
}

/// Returns how many there were, up to `count`.
std::size_t skip_atoms(LineReader& lines, std::size_t count) {
  std::size_t skipped = 0;
  for (std::string_view line; skipped < count && next_atom(lines, line);) ++skipped;
  return skipped;
}

std::vector<Frame> find_frames(LineReader lines) {
  std::vector<Frame> frames;
  while (const auto frame = take_heading(lines)) {
    if (const std::size_t found = skip_atoms(lines, frame->count); found < frame->count) {
      fail_at_line(lines.number(), "the file is cut off after ", found, " of the ", frame->count,
                   " atoms of frame ", frames.size());
    }
    frames.push_back(*frame);
  }
  if (std::string_view line; next_atom(lines, line)) {
    fail_at_line(lines.number(), "more rows than the ", frames.back().count, " that frame ",
                 frames.size() - 1, " declares");
  }
  return frames;
}

template <class T>
Model<T> read_frame(const Frame& frame, bool must_be_finite) {
  LineReader lines = frame.atoms;
  const Keys keys = parse_keys(frame.comment);
  Model<T> model;
  if (!keys.lattice.empty()) {
    model.cell = narrow_cell<T>(parse_cell(keys, lines.number()), lines.number());
  }
  std::optional<Columns> columns;
  if (!keys.properties.empty()) columns = parse_properties(keys.properties, lines.number());

  model.vertices.resize(frame.count);
  WordList words;
  for (Vec<T, 3>& vertex : model.vertices) {
    std::string_view row;
    next_atom(lines, row);
    split_words(row, words);
    // A label may hold a #, so it starts a comment only in a row that is too long.
    if (!columns || words.size() > columns->width) split_words(without_comment(row), words);
    // With no Properties the element comes first, unless there is room for x, y and z alone.
    if (!columns) columns = words.size() == 3 ? Columns{0, 3} : Columns{1, 4};
    const bool may_be_longer = keys.properties.empty() && columns->x == 1;
    if (words.size() < columns->width || (words.size() > columns->width && !may_be_longer)) {
      fail_at_line(lines.number(), "the atom has ", words.size(), " columns, but needs ",
                   columns->width);
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
      vertex[static_cast<int>(axis)] =
          parse_scientific<T>(words[columns->x + axis], lines.number(), must_be_finite);
    }
  }
  return model;
}

}  // namespace

bool is_extended_xyz(std::string_view text) {
  LineReader lines(text);
  const std::optional<Frame> first = take_heading(lines);
  if (!first) return false;
  const Keys keys = parse_keys(first->comment);
  if (!keys.lattice.empty() || !keys.properties.empty()) return true;
  skip_atoms(lines, first->count);
  return take_count(lines) && (first->count == 0 || find_layout(text).is_molecule);
}

template <class T>
Model<T> read_extended_xyz(std::string_view text, std::int64_t frame, bool must_be_finite) {
  const std::vector<Frame> frames = find_frames(LineReader(text));
  Model<T> model = read_frame<T>(frames[frame_index(frame, frames.size())], must_be_finite);
  model.frames = static_cast<std::int64_t>(frames.size());
  return model;
}

template Model<float> read_extended_xyz(std::string_view, std::int64_t, bool);
template Model<double> read_extended_xyz(std::string_view, std::int64_t, bool);

}  // namespace mortree::io::detail
