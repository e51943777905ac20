// English abbreviations, initials and Roman numerals, and where sentences end.
#include <algorithm>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"
#include "tasks/speech/text/english_units.h"
#include "tasks/speech/text/language.h"

namespace linnet::text {
namespace english {
namespace {

constexpr size_t kNone = std::string_view::npos;

enum class Use : uint8_t {
  kTitle,   // before a name
  kLabel,   // before a number
  kLink,    // never last in a sentence
  kNoun,    // often followed by a name, so only a common word after it starts a sentence
  kEnding,  // a capital after it starts a sentence
};

struct Abbreviation {
  std::string_view forms;  // with spaces between. Those with a final dot need it.
  std::string_view said;
  Use use;
};

// clang-format off
constexpr Abbreviation kAbbreviations[] = {
    {"Mr MR.", "Mister", Use::kTitle}, {"Mrs MRS.", "Missus", Use::kTitle},
    {"Ms", "Miz", Use::kTitle}, {"Mx.", "Mix", Use::kTitle}, {"Messrs", "Messers", Use::kTitle},
    {"Dr DR.", "Doctor", Use::kTitle}, {"Drs.", "Doctors", Use::kTitle},
    {"St ST.", "Saint", Use::kTitle}, {"Prof", "Professor", Use::kTitle},
    {"Rev.", "Reverend", Use::kTitle}, {"Fr.", "Father", Use::kTitle},
    {"Hon.", "Honorable", Use::kTitle}, {"Pres.", "President", Use::kTitle},
    {"Gov.", "Governor", Use::kTitle}, {"Sen.", "Senator", Use::kTitle},
    {"Rep.", "Representative", Use::kTitle}, {"Gen.", "General", Use::kTitle},
    {"Col.", "Colonel", Use::kTitle}, {"Maj.", "Major", Use::kTitle},
    {"Capt", "Captain", Use::kTitle}, {"Lt", "Lieutenant", Use::kTitle},
    {"Sgt", "Sergeant", Use::kTitle}, {"Cpl", "Corporal", Use::kTitle},
    {"Pvt.", "Private", Use::kTitle}, {"Adm.", "Admiral", Use::kTitle},
    {"Cmdr", "Commander", Use::kTitle}, {"Det.", "Detective", Use::kTitle},
    {"Supt.", "Superintendent", Use::kTitle}, {"Mme", "Madame", Use::kTitle},
    {"Mlle", "Mademoiselle", Use::kTitle}, {"Mt", "Mount", Use::kTitle},
    {"Ft.", "Fort", Use::kTitle},
    {"No. no. NO. Nr. №", "number", Use::kLabel}, {"Nos. nos.", "numbers", Use::kLabel},
    {"Fig fig.", "figure", Use::kLabel}, {"Figs. figs.", "figures", Use::kLabel},
    {"Vol vol.", "volume", Use::kLabel}, {"Ch. ch. Chap. chap.", "chapter", Use::kLabel},
    {"Sec. sec. Sect. §", "section", Use::kLabel}, {"Art.", "article", Use::kLabel},
    {"§§", "sections", Use::kLabel}, {"¶", "paragraph", Use::kLabel},
    {"p. pg.", "page", Use::kLabel}, {"pp", "pages", Use::kLabel},
    {"para.", "paragraph", Use::kLabel}, {"Eq. eq.", "equation", Use::kLabel},
    {"Op. op.", "opus", Use::kLabel}, {"Ep. ep.", "episode", Use::kLabel},
    {"Pt. pt.", "part", Use::kLabel}, {"Ref. ref.", "reference", Use::kLabel},
    {"Ver. ver.", "version", Use::kLabel}, {"Apt", "apartment", Use::kLabel},
    {"Ste.", "suite", Use::kLabel}, {"Rm.", "room", Use::kLabel}, {"Rte.", "route", Use::kLabel},
    {"ext. Ext.", "extension", Use::kLabel}, {"Tel. tel.", "telephone", Use::kLabel},
    {"c. ca.", "circa", Use::kLabel}, {"est. Est.", "established", Use::kLabel},
    {"b.", "born", Use::kLabel}, {"d.", "died", Use::kLabel},
    {"max.", "maximum", Use::kLabel}, {"Rs.", "rupees", Use::kLabel},
    {"e.g E.g eg.", "for example", Use::kLink}, {"i.e I.e ie.", "that is", Use::kLink},
    {"vs Vs. VS. v.", "versus", Use::kLink}, {"cf. Cf.", "compare", Use::kLink},
    {"viz.", "namely", Use::kLink}, {"approx Approx.", "approximately", Use::kLink},
    {"incl.", "including", Use::kLink}, {"excl.", "excluding", Use::kLink},
    {"esp.", "especially", Use::kLink}, {"a.k.a", "also known as", Use::kLink},
    {"w/", "with", Use::kLink}, {"w.r.t", "with respect to", Use::kLink},
    {"Jr", "Junior", Use::kNoun}, {"Sr.", "Senior", Use::kNoun}, {"Esq", "Esquire", Use::kNoun},
    {"Inc", "Incorporated", Use::kNoun}, {"Ltd", "Limited", Use::kNoun},
    {"Co.", "Company", Use::kNoun}, {"Corp.", "Corporation", Use::kNoun},
    {"Bros", "Brothers", Use::kNoun}, {"Dept dept", "department", Use::kNoun},
    {"Univ.", "University", Use::kNoun}, {"Assn.", "Association", Use::kNoun},
    {"Govt govt", "government", Use::kNoun}, {"Ave", "Avenue", Use::kNoun},
    {"Blvd", "Boulevard", Use::kNoun}, {"Rd", "Road", Use::kNoun}, {"Ln.", "Lane", Use::kNoun},
    {"Ct.", "Court", Use::kNoun}, {"Sq.", "Square", Use::kNoun}, {"Pl.", "Place", Use::kNoun},
    {"Hwy", "Highway", Use::kNoun}, {"Pkwy", "Parkway", Use::kNoun},
    {"Bldg", "Building", Use::kNoun}, {"Ph.D", "PhD", Use::kNoun}, {"al.", "al", Use::kNoun},
    {"misc. Misc.", "miscellaneous", Use::kNoun}, {"avg. Avg.", "average", Use::kNoun},
    {"etc Etc. &c.", "et cetera", Use::kEnding}, {"w/o", "without", Use::kEnding},
    {"and/or", "and or", Use::kEnding}, {"C#", "C sharp", Use::kEnding},
    {"F#", "F sharp", Use::kEnding}, {"WWI WW1", "World War One", Use::kEnding},
    {"WWII WW2", "World War Two", Use::kEnding}, {"N/A n/a", "N.A", Use::kEnding},
    {"✅", "yes", Use::kEnding}, {"❌", "no", Use::kEnding},
    {"401k 401K 401(k)", "four oh one K", Use::kEnding}};

constexpr std::string_view kStarters =
    "A After All Also Although An And Any Are As At Because Before Both But By Can Did Do Does "
    "Don't Each Even Every Everyone Finally For From He He's Her Here His How However I I'd I'll "
    "I'm I've If In Instead Is It It's Its Just Later Let Let's Many Meanwhile More Most My Next No "
    "Nobody Not Nothing Now On Once One Only Or Our Please See She She's Since So Some Still Such "
    "Thank Thanks That That's The Their Then There There's These They They're This Those Thus To "
    "Today Was We We'll We're We've What When Where Which While Who Why With Yes Yet You You're Your";

// No line that stands alone ends with one of these.
constexpr std::string_view kLeadingWords =
    "a an the of to in on at by for from with and or but nor as than that is are was were be his "
    "her their its our my your into about between under over if when & said";

// A letter or a Roman numeral after one of these is a label.
constexpr std::string_view kLabels =
    "chapter part book volume vol act scene section article title appendix annex schedule phase "
    "stage type class level grade tier group plan option figure table exhibit episode psalm canto "
    "series model vitamin hepatitis division category bowl";

constexpr std::string_view kRulers =
    "Albert Alexander Alfonso Amenhotep Benedict Boniface Carlos Catherine Charles Christian Clement "
    "Constantine Darius David Edward Elizabeth Felipe Ferdinand Francis Frederick George Gregory "
    "Gustav Harald Henry Innocent Isabella Ivan James John Joseph Julius Leo Leopold Louis Ludwig "
    "Mary Mehmed Napoleon Nicholas Otto Paul Peter Philip Pius Ptolemy Ramesses Ramses Richard "
    "Robert Sixtus Thutmose Urban Victor Wilhelm William";

constexpr std::string_view kSmallNumerals = "ii iii iv vii viii ix xii xiii xiv xv";
// clang-format on

const Abbreviation* abbreviation_of(const Token& token) {
  if (token.word.size() > 6) return nullptr;
  const std::string dotted = token.has_dot() ? token.word + '.' : "";
  const auto* found = std::ranges::find_if(kAbbreviations, [&](const Abbreviation& known) {
    return is_listed(token.word, known.forms) || is_listed(dotted, known.forms);
  });
  return found == std::end(kAbbreviations) ? nullptr : found;
}

bool is_capitalised(const Token& token) { return is_upper_case(token.initial()); }

bool is_letter(const Token& token) {
  return is_capitalised(token) && from_utf8(token.word).size() == 1;
}

bool is_starter(const Token& token) {
  return is_listed(token.word, kStarters) && !(is_letter(token) && token.has_dot());
}

// "U.S" or "p.m".
bool is_dotted_letters(std::string_view word) {
  if (word.size() < 3 || word[1] != '.') return false;
  return std::ranges::all_of(split(word, '.'), [](std::string_view part) {
    return part.size() == 1 && (is_upper_case(part[0]) || is_lower_case(part[0]));
  });
}

std::string spelled_without_dots(std::string_view word) {
  std::string letters(word);
  std::erase(letters, '.');
  return spelled(letters);
}

// "U.S.-based" or "U.S.'s".
Reading read_dotted_stem(std::string_view word) {
  const size_t dot = std::min(word.find(".-"), word.find(".'"));
  if (dot == kNone || !is_dotted_letters(word.substr(0, dot))) return {};
  return spelled_without_dots(word.substr(0, dot)).append(word.substr(dot + 1));
}

// espeak-ng spells a word that has this apostrophe. It cannot be cleaned away, since IPA uses it.
Reading read_letter_apostrophe(std::string_view word) {
  if (word.find("ʼ") == kNone) return {};
  std::u32string text = from_utf8(word);
  std::ranges::replace(text, U'ʼ', U'\'');
  return to_utf8(text);
}

bool is_short_month(std::string_view word) {
  return month_of(word) > 0 && month_name(month_of(word)).size() > word.size();
}

bool is_short_day(std::string_view word) { return weekday_of(word).size() > word.size(); }

bool starts_with_number(const Token& token) {
  return is_digit(token.initial()) || token.initial() == '+' ||
         (token.word != "I" && roman_value(token.word) > 0 && token.word[0] > 'H');
}

// Whether the "St" or "Dr" that ends `tokens` is a road. `next` may be null.
bool is_road(std::span<const Token> tokens, const Token* next) {
  if (tokens.size() < 2 || !is_listed(tokens.back().word, "St Dr")) return false;
  const Token& name = tokens[tokens.size() - 2];
  const bool is_name = (is_capitalised(name) && !is_starter(name)) ||
                       (is_digit(name.initial()) && value_of(name.word) < 0);
  if (!is_name || !name.trail.empty()) return false;
  if (next == nullptr || !is_capitalised(*next) || tokens.back().has_clause_mark()) return true;
  if (tokens.back().word == "St" && is_listed(name.word, "Main High Wall")) return true;
  const bool has_number = tokens.size() > 2 && tokens[tokens.size() - 3].trail.empty() &&
                          value_of(tokens[tokens.size() - 3].word) >= 0;
  const bool follows_on =
      tokens.size() > 2 && is_listed(tokens[tokens.size() - 3].word, "on down along");
  return has_number || is_digit(name.initial()) || (is_starter(*next) && !name.starts_sentence) ||
         (follows_on && tokens.back().word == "St");
}

bool is_item_number(const Token& token) {
  const int roman = roman_value(token.word);
  const bool is_small = (token.word.size() == 1 && is_lower_case(token.initial())) ||
                        is_listed(token.word, kSmallNumerals);
  return token.starts_sentence && token.trail == "." &&
         ((value_of(token.word) >= 0 && token.word.size() <= 3) || (roman > 1 && roman < 40) ||
          is_small);
}

bool read_abbreviation(const Context& context, std::span<const Token> so_far) {
  Token& token = context.token();
  const Token* next = context.has(1) ? &context.token(1) : nullptr;
  const bool by_number = (next && is_digit(next->initial())) ||
                         (!context.beside(-1).empty() && is_digit(context.token(-1).initial()));
  std::string said;
  if (is_road(so_far, next)) {
    said = token.word == "St" ? "Street" : "Drive";
  } else if (const Abbreviation* known = abbreviation_of(token)) {
    const bool is_sure = is_listed(token.word, "Mr Mrs Dr Prof");
    if (known->use == Use::kTitle && !is_sure && !(next && is_capitalised(*next))) return false;
    if (known->use == Use::kLabel && !(next && starts_with_number(*next))) return false;
    if (token.word == "v" && (token.starts_sentence || !next)) return false;
    // Otherwise they are the letters of items.
    if (is_listed(token.word, "b d") &&
        (context.near(1).size() != 4 || (token.starts_sentence && token.lead.empty()))) {
      return false;
    }
    if (token.word == "Ave" && context.near(1) == "Maria") return false;
    const bool is_estimate = known->said == "established" && context.near(1).size() != 4;
    said = is_estimate ? "estimated" : known->said;
  } else if (is_short_month(token.word) && by_number) {
    said = month_name(month_of(token.word));
  } else if (next && (month_of(next->word) > 0 || is_digit(next->initial())) &&
             is_short_day(token.word) && !context.follows("the")) {
    said = weekday_of(token.word);
  } else if (is_dotted_letters(token.word) && (token.has_dot() || is_capitalised(token))) {
    said = spelled_without_dots(token.word);
  } else {
    return false;
  }
  // A word such as "C#" has no dot of its own.
  if (token.word.find_first_of("/#0") == kNone && !token.word.starts_with("WW")) token.abbreviate();
  if (token.starts_sentence && is_capitalised(token))
    said[0] = static_cast<char>(to_upper_case(said[0]));
  return context.say(said);
}

// The "N." of "123 N. Main St.", or the "NW" of "Elm Street NW".
bool read_compass_point(const Context& context) {
  constexpr std::string_view kRoads = "St Street Ave Avenue Rd Road Blvd Boulevard Dr Drive Lane";
  constexpr std::pair<std::string_view, std::string_view> kPoints[] = {
      {"N", "North"},      {"S", "South"},      {"E", "East"},       {"W", "West"},
      {"NE", "Northeast"}, {"NW", "Northwest"}, {"SE", "Southeast"}, {"SW", "Southwest"}};
  const auto* point =
      std::ranges::find(kPoints, context.word(), [](const auto& pair) { return pair.first; });
  if (point == std::end(kPoints)) return false;
  const bool before_road =
      value_of(context.beside(-1)) > 0 && !is_listed(context.near(1), kRoads) &&
      (is_listed(context.near(2), kRoads) || is_listed(context.near(3), kRoads));
  const bool after_road = context.word().size() == 2 && is_listed(context.beside(-1), kRoads);
  if (!before_road && !after_road) return false;
  context.token().abbreviate();
  return context.say(std::string(point->second));
}

// Whether an "I" is followed by what follows the pronoun.
bool is_before_verb(const Context& context) {
  return is_listed(context.beside(1), "am have think know want like need do don't feel mean");
}

// "Elizabeth I" is a queen, but not in "I told Elizabeth I would".
bool is_regnal(const Context& context, std::string_view numeral) {
  if (numeral.find_first_not_of("IVX") != kNone || context.beside(-1).empty()) return false;
  if (!is_listed(context.beside(-1), kRulers)) {
    // "John Smith III"
    return numeral.size() > 1 && is_capitalised(context.token(-1)) &&
           is_listed(context.beside(-2), kRulers);
  }
  const bool is_initial = numeral.size() == 1 && context.token().trail == "." && context.has(1);
  if (is_initial || context.word() != "I") return !is_initial;
  const bool is_royal =
      context.token(-1).starts_sentence ||
      is_listed(context.near(-2), "King Queen Pope Emperor Empress Tsar of under");
  const std::string_view next = context.beside(1);
  return next.empty() || is_listed(next, "of and in is") || (is_royal && !is_before_verb(context));
}

// Whether capitals that could be a numeral are one.
bool is_numeral(const Context& context, std::string_view numeral) {
  const std::string_view before = context.beside(-1);
  const bool after_name =
      !before.empty() && is_capitalised(context.token(-1)) && !is_starter(context.token(-1));
  const bool is_label =
      (context.follows(kLabels) && !context.follows("vitamin model plan series")) ||
      (before == "War" && context.near(-2) == "World");
  if (numeral == "I") {
    const bool stands_last = context.beside(1).empty() && context.token().trail != ",";
    return is_label && ((after_name && !is_before_verb(context)) || stands_last);
  }
  if (numeral.find_first_not_of("IVX") != kNone) {
    const bool is_word =
        numeral.size() == 1 || is_listed(numeral, "CD DC MD MC CV CI CM XL MM DI LI MIX DIV CLI");
    return numeral.size() > 4 || before == "Bowl" || (is_label && !is_word) ||
           (context.follows("chapter") && (numeral.size() > 1 || numeral == "L"));
  }
  if (is_label) return true;
  return numeral.size() > 1 && !is_listed(numeral, "XX XXX") &&
         (after_name || !is_listed(numeral, "IV VI XI"));
}

bool read_roman(const Context& context) {
  Token& token = context.token();
  const std::string possessive = token.word.ends_with("'s") ? "'s" : "";
  std::string numeral = token.word.substr(0, token.word.size() - possessive.size());
  const bool is_item = is_item_number(token) && context.has(1);
  const bool is_small = is_listed(numeral, kSmallNumerals) ||
                        (is_listed(numeral, "i v vi xi") &&
                         (is_item || (token.lead == "(" && token.trail.starts_with(')'))));
  if (is_small) {
    for (char& c : numeral) c = static_cast<char>(to_upper_case(c));
  }
  const int value = roman_value(numeral);
  if (value == 0) return false;
  // A heading may be no more than its number.
  if (token.starts_sentence && !context.has(1) && value < 40 && token.lead.empty() &&
      (token.trail == "." || (token.trail.empty() && numeral.size() > 1))) {
    return context.say(cardinal(value) + possessive);
  }
  const bool is_first_item = token.word == "I" && token.starts_sentence && token.trail == "." &&
                             context.near(1).size() > 1;
  if (is_first_item || (is_item && (is_small || numeral.size() > 1))) {
    token.trail = ",";
    return context.say(cardinal(value));
  }
  if (!is_small && is_regnal(context, numeral))
    return context.say("the " + ordinal(value) + possessive);
  if (is_small || is_numeral(context, numeral)) return context.say(cardinal(value) + possessive);
  // espeak-ng would say "Roman four".
  return is_listed(token.word, "IV VI XI") && context.say(spelled(token.word));
}

// espeak-ng knows the verb after a pronoun, but not after a name.
bool read_homograph(const Context& context) {
  if (context.word() != "lives" || context.beside(-1).empty()) return false;
  const Token& name = context.token(-1);
  if (!is_capitalised(name) || is_starter(name) || name.word.ends_with("'s") ||
      is_listed(name.word, "Human Black American Innocent Saving") ||
      !is_listed(context.beside(1), "on in at near with here there alone")) {
    return false;
  }
  context.token().phonemes = U"lˈɪvz";
  return true;
}

// An initial loses its dot, and an "A" that is no article gets the sound of the letter.
bool read_letter(const Context& context) {
  Token& token = context.token();
  const bool is_item = token.trail == ")" ? is_lower_case(token.initial()) || is_letter(token)
                                          : token.trail == "." && is_lower_case(token.initial());
  if (is_item && token.starts_sentence && token.word.size() == 1 && context.has(1)) {
    token.lead.clear();
    token.trail = ",";
    return context.say(std::string(1, static_cast<char>(to_upper_case(token.initial()))));
  }
  if (!is_letter(token)) return false;
  const bool is_initial = token.has_dot() && context.has(1);
  if (is_initial) token.abbreviate();
  const std::string_view next = context.beside(1);
  const bool is_inside = !context.beside(-1).empty() && !next.empty() && is_lower_case(next[0]) &&
                         token.line_before == 0 && !is_capitalised(context.token(-1));
  if (token.word == "A" &&
      (is_initial || is_inside || (context.follows(kLabels) && !next.empty()) ||
       is_listed(next, "and or is to"))) {
    token.phonemes = U"ˈeɪ";
  }
  return true;
}

bool has_number(const Token& token) {
  return std::any_of(
      token.glyphs.begin() + token.begin, token.glyphs.begin() + token.end, [](const Glyph& glyph) {
        return is_digit(glyph.c) || (glyph.c > 0x7F && general_category(glyph.c) == "No");
      });
}

class English : public Language {
 public:
  explicit English(Dialect dialect) : dialect_(dialect) {}

  bool is_doubtful(std::span<const Token> sentence) const override {
    const Token& token = sentence.back();
    if (token.trail != "." && token.trail != ".)") return false;
    return abbreviation_of(token) != nullptr || is_letter(token) || is_item_number(token) ||
           is_dotted_letters(token.word) || token.word.ends_with(".m") ||
           is_short_month(token.word) || is_short_day(token.word);
  }

  bool ends_sentence(std::span<const Token> sentence, const Token& next) const override;

  bool needs_sequel(const Token& token) const override {
    if (!token.trail.empty()) {
      const Abbreviation* known = abbreviation_of(token);
      return token.trail == "." &&
             (is_letter(token) || (known != nullptr && known->use <= Use::kLink));
    }
    return is_listed(token.word, kLeadingWords) || token.word == "The";
  }

  bool is_opener(const Token& token) const override {
    return is_starter(token) && token.lead.empty() && !token.has_dot() && token.word != "A" &&
           token.word != "I" && !token.word.starts_with("I'");
  }

  std::vector<Token> words_in(const Token& token, std::span<const Token> before) const override {
    return words_run_together(token, before);
  }

  void read(std::span<Token> tokens) const override {
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (!tokens[i].is_read && !tokens[i].word.empty())
        read_token({tokens, i, dialect_}, tokens.first(i + 1));
    }
  }

  Reading say_as(std::string_view text, SayAs kind, std::string_view format) const override {
    return read_as(text, kind, format, dialect_);
  }

 private:
  static bool read_token(const Context& context, std::span<const Token> so_far) {
    const std::string& word = context.word();
    const bool is_numeric = has_number(context.token());
    if (!is_numeric && context.has(1) && has_number(context.token(1)) && read_quantity(context))
      return true;
    if (context.say(read_address(word)) || read_abbreviation(context, so_far)) return true;
    if (is_numeric) return read_numeric(context) || context.say(read_raised(word));
    return read_compass_point(context) || read_roman(context) || context.say(read_sign(context)) ||
           read_letter(context) || context.say(read_rate(word)) ||
           context.say(read_dotted_stem(word)) || context.say(read_letter_apostrophe(word)) ||
           read_homograph(context);
  }

  Dialect dialect_;
};

bool English::ends_sentence(std::span<const Token> sentence, const Token& next) const {
  const Token& token = sentence.back();
  const bool has_capital = is_capitalised(next);
  if (!is_doubtful(sentence)) {
    const bool is_preposition = token.word == "in" && sentence.size() > 1 &&
                                is_lower_case(sentence[sentence.size() - 2].initial()) &&
                                is_digit(next.initial());
    if (is_dotted_unit(token.word) && !is_preposition) return has_capital;
    // Before a small letter, a short word may be an abbreviation that is not listed.
    const bool writes_capitals = sentence[0].starts_sentence && is_capitalised(sentence[0]);
    return !is_lower_case(next.initial()) || !writes_capitals || token.word.size() > 4;
  }
  if (is_item_number(token)) return false;
  if (is_road(sentence, &next)) {
    return has_capital &&
           !is_listed(next.word, "N S E W NE NW SE SW Apt Suite Ste Station Journal");
  }
  if (const Abbreviation* known = abbreviation_of(token)) {
    if (token.word == "no" && sentence.size() > 1 &&
        is_listed(sentence[sentence.size() - 2].word, "say says said answered replied or")) {
      return true;
    }
    if (known->use == Use::kLabel) {
      return !starts_with_number(next) && (has_capital || token.word == "no");
    }
    if (known->use == Use::kEnding) return has_capital;
    return known->use == Use::kNoun && is_starter(next);
  }
  if (token.word.ends_with(".m")) {
    const bool names_time =
        month_of(next.word) > 0 || !weekday_of(next.word).empty() ||
        is_listed(next.word,
                  "Eastern Central Mountain Pacific UTC GMT BST CET ET PT EST EDT CST CDT PST PDT");
    return has_capital && !names_time;
  }
  if (is_letter(token) && sentence.size() > 1 && !(is_letter(next) && next.has_dot())) {
    const Token& before = sentence[sentence.size() - 2];
    std::string label = before.word;
    if (label[0] >= 'A' && label[0] <= 'Z') label[0] += 'a' - 'A';
    const bool is_word = is_listed(label, kLabels) || is_listed(label, "war a an °") ||
                         (is_digit(before.word.back()) && before.word.size() != 4 &&
                          !is_listed(token.word, "N S E W")) ||
                         (token.word == "I" && !is_capitalised(before) && label != "by");
    if (is_word && before.trail.empty()) return has_capital;
  }
  if (is_short_month(token.word) || is_short_day(token.word)) {
    if (token.word == "Sun" && sentence.size() > 1 && sentence[sentence.size() - 2].word == "the")
      return true;
    return has_capital && month_of(next.word) == 0;
  }
  return is_starter(next);
}

}  // namespace
}  // namespace english

std::unique_ptr<const Language> english_rules(std::string_view code) {
  const bool is_american =
      code == "en" || code.starts_with("en-us") || is_listed(code, "en-ca en-ph");
  return std::make_unique<english::English>(is_american ? english::Dialect::kAmerican
                                                        : english::Dialect::kBritish);
}

}  // namespace linnet::text
