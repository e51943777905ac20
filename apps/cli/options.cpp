#include "options.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>

#include "base/suggest.h"
#include "command_list.h"

namespace linnet::cli {
namespace {

// Stricter than CLI11, which reads 010 as eight and wraps -1 round.
template <typename T>
std::optional<T> to_number(const std::string& text) {
  T number{};
  const char* last = text.data() + text.size();
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");  // as in --pitch +4
  const auto [end, error] = std::from_chars(text.data() + (has_plus ? 1 : 0), last, number);
  return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

template <typename Number, typename Target>
Option add_number(CLI::App& app, const std::string& names, Target& target, const std::string& help,
                  const std::string& kind) {
  const auto check = [kind](const std::string& text) {
    return to_number<Number>(text) ? "" : fmt::format("'{}' is not {}", text, kind);
  };
  const auto store = [&target](const CLI::results_t& texts) {
    const Number number = to_number<Number>(texts[0]).value();  // `check` has run
    target = number;
    return true;
  };
  return Option(app.add_option(names, CLI::callback_t(store), help)->check(check))
      .value_name(std::is_integral_v<Number> ? "N" : "X");
}

template <typename Target>
Option add_text(CLI::App& app, const std::string& names, Target& target, const std::string& help) {
  const auto store = [&target](const CLI::results_t& texts) {
    target = texts[0];
    return true;
  };
  return Option(app.add_option(names, CLI::callback_t(store), help))
      .value_name(names.starts_with('-') ? "TEXT" : "");
}

void refuse_extras(const CLI::App& app) {
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    if (!extra.starts_with('-')) {
      throw UsageError(fmt::format("'{}' is one argument too many; quote text with spaces", extra));
    }
    std::vector<std::string> names;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    const std::string name = extra.substr(0, extra.find('='));
    const std::string hint = did_you_mean(name, names);
    throw UsageError(
        fmt::format("there is no option {}{}{}", name, hint.empty() ? "" : "; ", hint));
  }
}

}  // namespace

Option Option::required() { return Option(option_->required()); }
Option Option::hidden() { return Option(option_->group("")); }
Option Option::value_name(const std::string& name) { return Option(option_->type_name(name)); }
Option Option::excludes(Option other) { return Option(option_->excludes(other.option_)); }
Option Option::pairs() { return Option(option_->type_size(2)); }

Option Option::any_number() {
  return Option(option_->expected(1, CLI::detail::expected_max_vector_size)->allow_extra_args());
}

Option Option::range(double low, double high) {
  return Option(option_->check([low, high](const std::string& text) {
    const std::optional<double> number = to_number<double>(text);
    if (number && *number >= low && *number <= high) return std::string();
    return fmt::format("{} is not between {} and {}", text, low, high);
  }));
}

Option Option::choices(const std::vector<std::string>& allowed) {
  option_->check([allowed](const std::string& text) {
    if (std::find(allowed.begin(), allowed.end(), text) != allowed.end()) return std::string();
    return fmt::format("'{}' is not one of {}", text, CLI::detail::join(allowed, ", "));
  });
  return value_name(CLI::detail::join(allowed, "|"));
}

void Options::let_last_value_win() { app_.option_defaults()->take_last(); }

Option Options::flag(const std::string& names, bool& target, const std::string& help) {
  return Option(app_.add_flag(names, target, help));
}

Option Options::add(const std::string& names, std::string& target, const std::string& help) {
  return add_text(app_, names, target, help);
}

Option Options::add(const std::string& names, int& target, const std::string& help) {
  return add_number<int>(app_, names, target, help, "a whole number that fits 32 bits");
}

Option Options::add(const std::string& names, uint64_t& target, const std::string& help) {
  return add_number<uint64_t>(app_, names, target, help, "a whole number from 0 to 2^64 - 1");
}

Option Options::add(const std::string& names, double& target, const std::string& help) {
  return add_number<double>(app_, names, target, help, "a number");
}

Option Options::add(const std::string& names, std::optional<std::string>& target,
                    const std::string& help) {
  return add_text(app_, names, target, help);
}

Option Options::add(const std::string& names, std::optional<double>& target,
                    const std::string& help) {
  return add_number<double>(app_, names, target, help, "a number");
}

Option Options::add(const std::string& names, std::vector<std::string>& target,
                    const std::string& help) {
  const auto store = [&target](const CLI::results_t& texts) {
    target = texts;
    return true;
  };
  return Option(app_.add_option(names, CLI::callback_t(store), help)->take_all());
}

std::vector<OptionInfo> options_of(const CommandEntry& entry) {
  const std::unique_ptr<Command> command = entry.create();
  CLI::App app(entry.summary, entry.name);
  Options options(app);
  command->declare(options);
  std::vector<OptionInfo> listed;
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    OptionInfo info = {.help = option->get_description(),
                       .is_required = option->get_required(),
                       .is_repeatable = option->get_expected_max() > 1};
    for (const std::string& name : option->get_snames()) info.names.push_back("-" + name);
    for (const std::string& name : option->get_lnames()) info.names.push_back("--" + name);
    if (info.names.empty()) info.names.push_back(option->get_name(/*positional=*/true));
    if (option->get_items_expected_max() > 0) info.value_name = option->get_type_name();
    listed.push_back(std::move(info));
  }
  return listed;
}

std::optional<std::string> parse_options(const std::string& command, const std::string& summary,
                                         const std::function<void(Options&)>& declare,
                                         const std::vector<std::string>& arguments) {
  CLI::App app(summary, "linnet " + command);
  app.allow_extras();
  Options options(app);
  declare(options);
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));  // CLI11 pops from the back
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string_view message = error.what();  // "--threads: 1 required N missing"
    const std::string name(message.substr(0, message.find(':')));
    const CLI::Option* option = app.get_option_no_throw(name);
    const bool takes_pairs = option != nullptr && option->get_type_size() == 2;
    throw UsageError(
        fmt::format("{} takes exactly {}", name, takes_pairs ? "two values" : "one value"));
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  refuse_extras(app);
  return std::nullopt;
}

}  // namespace linnet::cli
