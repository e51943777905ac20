// Errors, limits and lifetimes. tests/e2e/test_prompt.py compares the output with Jinja2's.
#include <gtest/gtest.h>

#include <thread>
#include <vector>

#include "support/scratch_folder.h"
#include "text/chat_template.h"
#include "text/jinja/json.h"
#include "text/jinja/template.h"

namespace linnet::jinja {
namespace {

std::string render(const std::string& source) { return Template(source).render(Dict()); }

std::string times(int count, const std::string& text) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

struct Refusal {
  std::string source;
  std::string message;
};

void expect_refused(const std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) {
    EXPECT_TRUE(fails_saying(refusal.message, [&] { render(refusal.source); }))
        << refusal.source.substr(0, 200);
  }
}

TEST(Jinja, NamesTheLineOfAFault) {
  expect_refused({
      {"a\r\nb\r{# c\n#}{{ 'd\n' + }}", "line 5: a value is expected, not '}}'"},
      {"{% if a -%}\n\n b", "line 3: the template ends where 'endif' is expected"},
      {"\n{% for a in b %}{% endif %}", "line 2: 'endif' is out of place"},
      {"\n\n{{ 'a }}", "line 3: a string is not closed"},
      {"{{ '\\ud800' }}", "line 1: a string has a faulty escape"},
      {"{% break %}", "line 1: 'break' is not directly in a loop"},
      {"\n{% include 'a' %}", "line 2: the tag 'include' is not supported"},
      {"{{ [1,\n 2 | wordwrap] }}", "line 2: the filter 'wordwrap' is not supported"},
      {"{% macro f() %}\n{{ a.b }}{% endmacro %}\n{{ f() }}", "line 2: 'a' is undefined"},
      {"{{ [].append(1) }}", "line 1: append() may not change a list"},
      {"\xFF", "not in UTF-8"},
  });
}

TEST(Jinja, RefusesATemplateCutAnywhereInATag) {
  for (const std::string tag :
       {R"({{- f(a.0[1:-2e1], b={'c\x41\101é': (not d, -1.5)}) | e is not g 3 if h else i -}})",
        "{%+ for a, (b, c) in d if e %}{% else %}{% endfor %}", "{% raw %}{{{% endraw %}",
        "{% macro f(a, b=1) %}{% set c | d %}{% endset %}{% endmacro %}", "{#- a -#}"}) {
    EXPECT_NO_THROW(Template{tag}) << tag;
    for (size_t size = 2; size < tag.size(); ++size) {
      EXPECT_THROW(Template{tag.substr(0, size)}, Error) << tag.substr(0, size);
    }
  }
}

TEST(Jinja, LimitsNesting) {
  const std::string syntax = "nested more than 64 deep";
  const std::string message = "nested more than 200 deep";
  const auto wrapping = [](const std::string& value) {
    return "{% set s = namespace(a=0) %}{% for _ in range(300) %}{% set s.a = " + value +
           " %}{% endfor %}";
  };
  expect_refused({
      {"{{" + times(9999, "(") + "}}", syntax},
      {"{{" + times(9999, " not") + "}}", syntax},
      {"{{ " + times(9999, "-") + " }}", syntax},
      {"{{ a" + times(9999, ".b") + "}}", message},
      {"{{ a" + times(9999, "|b") + "}}", message},
      {"{% set " + times(9999, "(") + "%}", syntax},
      {times(9999, "{% if a %}"), syntax},
      {wrapping("[s.a]"), message},
      {wrapping("{'a': s.a}.get"), message},
      {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses more than 600 deep"},
      {"{{ 'a' | map(" + times(9999, "'map', ") + ") }}", "more than 200 arguments"},
  });
  EXPECT_TRUE(fails_saying(message, [] { read_json(times(9999, "[")); }));
  EXPECT_EQ(render("{{ 0" + times(9999, " + 1") + " }}"), "9999");
}

TEST(Jinja, LimitsSizeAndWork) {
  const std::string megabyte = "{% set a = 'a' * 1000 * 1000 %}";
  const std::string doubled =
      "{% set s = namespace(a='a' * 99999) %}"
      "{% for _ in range(99) %}{% set s.a = [s.a, s.a] %}{% endfor %}";
  expect_refused({
      {times(1 << 20, "ab"), "the template is over 1 MiB"},
      {"{{ range(100001) }}", "a range is longer than 100000"},
      {"{{ 'a' * 2 ** 62 }}", "longer than 16 MiB"},
      {"{{ [1] * 2 ** 62 }}", "more than 20000000 steps"},
      {megabyte + "{% for _ in range(17) %}{{ a }}{% endfor %}", "longer than 16 MiB"},
      {megabyte + "{{ a.replace('a', a) }}", "longer than 16 MiB"},
      {megabyte + "{% for _ in range(999) if a != a %}{% endfor %}", "more than 20000000 steps"},
      {doubled + "{{ s.a == s.a }}", "more than 20000000 steps"},
      {"{{ 2 ** 63 }}", "beyond 64 bits"},
      {"{{ (-9223372036854775807 - 1) // -1 }}", "beyond 64 bits"},
  });
  EXPECT_EQ(render("{{ 'abc'[-9223372036854775807::9223372036854775807] }}"), "a");
}

TEST(Jinja, KeepsNothingPastItsLife) {
  const std::string space = "{% set s = namespace() %}";
  expect_refused({
      {space + "{% for a in 'ab' if a %}{% set s.a = loop %}{% break %}{% endfor %}{{ s.a.last }}",
       "using 'loop' after its end"},
      {space + "{% for a in 'a' %}{% macro f() %}{{ a }}{% endmacro %}{% set s.f = f %}"
               "{% endfor %}{{ s.f() }}",
       "calling a macro after the end of its block"},
  });
  // A cycle must not leak.
  EXPECT_EQ(render(space + "{% set s.a = [s] %}{{ s.a[0].a | length }}"), "1");
}

TEST(ChatTemplate, RendersMessagesOnManyThreads) {
  const ScratchFolder folder;
  EXPECT_FALSE(ChatTemplate::load(folder.path()).has_value());
  folder.write("tokenizer_config.json", R"({"bos_token": {"content": "<s>"}})");
  EXPECT_FALSE(ChatTemplate::load(folder.path()).has_value());
  folder.write("chat_template.jinja",
               "{{ bos_token }}{% for m in messages | selectattr('content') %}"
               "{{ m.role | title }}: {{ m.content.strip() | tojson }} {% endfor %}"
               "{{ '>' if add_generation_prompt }}");
  const ChatTemplate chat = ChatTemplate::load(folder.path()).value();

  const std::vector<ChatMessage> messages = {{"system", ""}, {"user", " {{ 1 }}é\n"}};
  std::vector<std::string> prompts(4);
  {
    std::vector<std::jthread> threads;
    for (std::string& prompt : prompts) {
      threads.emplace_back([&] { prompt = chat.render(messages, true); });
    }
  }
  EXPECT_EQ(prompts, std::vector<std::string>(4, "<s>User: \"{{ 1 }}é\" >"));
  EXPECT_EQ(chat.render(messages, false), "<s>User: \"{{ 1 }}é\" ");

  const std::vector<ChatMessage> broken = {{"user", "a"}, {"user", "\xC3"}};
  EXPECT_TRUE(fails_saying("message 2 is not in UTF-8", [&] { chat.render(broken, true); }));
}

}  // namespace
}  // namespace linnet::jinja
