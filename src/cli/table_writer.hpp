#pragma once

#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <vector>

#include <mortree/config.hpp>

#include "options.hpp"
#include "output_file.hpp"

namespace mortree::cli {

/// Streams rows of numbers to a .csv file with a header, or to a 2-D .npy array of float64, which
/// holds every id exactly.
class TableWriter {
 public:
  /// The extension chooses the format. Throws as OutputFile does.
  TableWriter(const std::string& name, const std::vector<std::string>& inputs,
              const std::vector<std::string>& columns);

  /// For a table whose columns depend on the input. Call it before the first row.
  void set_columns(const std::vector<std::string>& columns);

  /// Throws if so many rows cannot fit on the disk, even with short numbers.
  void require_room(Offset rows) const;

  /// Takes one integer, float or double for each column.
  template <class... Numbers>
  void write_row(Numbers... numbers) {
    if (buffer_.size() - used_ < sizeof...(numbers) * longest_field) flush();
    (write_field(numbers), ...);
    if (format_ == Format::csv) buffer_[used_ - 1] = '\n';
    ++rows_;
  }

  /// Until this is called, the file does not appear.
  void commit();

 private:
  enum class Format { csv, npy };
  static constexpr std::size_t longest_field = 32;

  static Format format_of(const std::string& name);
  void flush();

  template <class Number>
  void write_field(Number number) {
    char* const field = buffer_.data() + used_;
    if (format_ == Format::csv) {
      char* const end = std::to_chars(field, field + longest_field - 1, number).ptr;
      *end = ',';
      used_ += static_cast<std::size_t>(end - field) + 1;
    } else {
      const auto wide = static_cast<double>(number);
      std::memcpy(field, &wide, sizeof wide);
      used_ += sizeof wide;
    }
  }

  Format format_;
  OutputFile file_;
  std::size_t columns_ = 0;
  Offset rows_ = 0;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{1} << 18);
  std::size_t used_ = 0;
};

using Output = std::optional<TableWriter>;

/// The table that -o asks for, if any.
Output open_output(const Options& options, const std::vector<std::string>& columns);

}  // namespace mortree::cli
