// How a command describes its options. CLI11 is slow to compile, so only options.cpp includes it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
class Option;
}  // namespace CLI

namespace linnet::cli {

// Refines an option just added. Breaking one of these rules is wrong usage.
class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required();
  Option hidden();
  Option value_name(const std::string& name);  // in the help: "FILE"
  Option range(double low, double high);       // inclusive; NaN is outside
  Option choices(const std::vector<std::string>& allowed);
  Option excludes(Option other);

  // For lists.
  Option pairs();       // two values each time
  Option any_number();  // of positional arguments

 private:
  CLI::Option* option_;
};

// `names` is "-o,--output" for an option, or "MODEL" for a positional argument. A target keeps its
// value unless the user gives one, and must outlive the parse.
class Options {
 public:
  explicit Options(CLI::App& app) : app_(app) {}

  // The options added from now on may be repeated.
  void let_last_value_win();

  Option flag(const std::string& names, bool& target, const std::string& help);

  Option add(const std::string& names, std::string& target, const std::string& help);
  Option add(const std::string& names, int& target, const std::string& help);
  Option add(const std::string& names, uint64_t& target, const std::string& help);
  Option add(const std::string& names, double& target, const std::string& help);
  Option add(const std::string& names, std::optional<std::string>& target, const std::string& help);
  Option add(const std::string& names, std::optional<double>& target, const std::string& help);
  // May be repeated, with one value each time.
  Option add(const std::string& names, std::vector<std::string>& target, const std::string& help);

 private:
  CLI::App& app_;
};

// Parses the `arguments` that follow the command's name into the targets that `declare` adds.
// Returns the help text if that was asked for. Throws a UsageError.
std::optional<std::string> parse_options(const std::string& command, const std::string& summary,
                                         const std::function<void(Options&)>& declare,
                                         const std::vector<std::string>& arguments);

}  // namespace linnet::cli
