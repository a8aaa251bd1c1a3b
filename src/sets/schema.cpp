#include <mortree/schema.hpp>

#include <string>

#include <mortree/detail/sets/field_storage.hpp>
#include <mortree/error.hpp>

#include "sets/wording.hpp"

namespace mortree {

Name::Name(std::string_view text) {
  if (text.empty() || text.size() > max_length || text.find('\0') != std::string_view::npos) {
    throw InputError("a name has from 1 to " + std::to_string(max_length) +
                     " bytes, none of them zero, unlike " + detail::quoted(text));
  }
  for (std::size_t k = 0; k < text.size(); ++k) add(k, text[k]);
}

void detail::declare(std::vector<Declaration>& declarations, Declaration declaration) {
  const std::string name = quoted(declaration.name.text());
  for (const Declaration& other : declarations) {
    if (other.name.text() == declaration.name.text()) {
      throw InputError(name + " is " + describe(other.kind) + " already");
    }
    if (other.name.hash() == declaration.name.hash()) {
      throw InputError(name + " has the same hash as " + quoted(other.name.text()) +
                       ": rename one of them");
    }
  }
  if (declarations.size() == most_names) {
    throw InputError(name + " is past the limit of " + std::to_string(most_names) +
                     " names, the built-in ones included");
  }
  if (declaration.length > static_cast<std::size_t>(max_count)) {
    throw InputError(name + " is past the limit of " + std::to_string(max_count) + " values");
  }
  declarations.push_back(std::move(declaration));
}

std::vector<detail::Declaration> detail::with_built_in(Schema built_in, const Schema& schema) {
  std::vector<Declaration>& all = Access::storage(built_in);
  for (const Declaration& declaration : Access::storage(schema)) declare(all, declaration);
  return std::move(all);
}

}  // namespace mortree
