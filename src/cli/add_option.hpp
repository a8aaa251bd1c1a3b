#pragma once

#include <algorithm>

#include <CLI/CLI.hpp>

#include "option_values.hpp"

// The kinds of option, as CLI11 is told of them.
namespace mortree::cli {

/// An option whose word `parse` turns into the target's value.
template <class Target, class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& names, Target& target, const Parse& parse,
                        const std::string& help) {
  const auto store = [parse, &target](const std::string& word) { target = parse(word); };
  return app.add_option_function<std::string>(names, store, help);
}

/// `label` is what an error calls the option.
template <class Number, class Target>
CLI::Option* add_number(CLI::App& app, const std::string& names, const std::string& label,
                        Target& target, Number least, Number most, const std::string& help) {
  const auto parse = [=](const std::string& word) {
    return parse_number(label, word, least, most);
  };
  return add_parsed(app, names, target, parse, help);
}

inline CLI::Option* add_path(CLI::App& app, const std::string& names,
                             std::optional<std::string>& target, const std::string& help) {
  const auto store = [&target](const std::string& path) { target = path; };
  return app.add_option_function<std::string>(names, store, help)->type_name("FILE");
}

/// An option whose word is one of `names`, which are in the order of the enum.
template <class Enum, class Target, std::size_t Count>
void add_choice(CLI::App& app, const std::string& name, Target& target,
                const std::string_view (&names)[Count], const std::string& help) {
  std::string choices;
  for (const std::string_view choice : names) choices += join(choices.empty() ? "" : "|", choice);
  const auto parse = [name, choices, &names](const std::string& word) {
    const auto place = std::find(names, names + Count, word) - names;
    if (place < static_cast<std::ptrdiff_t>(Count)) return static_cast<Enum>(place);
    throw UsageError(join(name, " needs ", choices, ", not ", quote(word)));
  };
  add_parsed(app, name, target, parse, help)->type_name(choices);
}

}  // namespace mortree::cli
