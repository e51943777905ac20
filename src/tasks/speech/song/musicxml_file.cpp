#include "tasks/speech/song/musicxml_file.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <utility>

#include "base/unicode.h"
#include "formats/zip.h"
#include "tasks/speech/song/musicxml_part.h"
#include "tasks/speech/song/notation.h"
#include "tasks/speech/xml_document.h"

namespace linnet::notation {
namespace {

constexpr ptrdiff_t kMaxTags = 4'000'000;  // bounds the memory of the tree
constexpr size_t kMaxBars = 500'000;       // of all parts
constexpr std::array kLatinNames = {"8859-1\"", "8859-1'", "1252", "latin1", "latin-1"};

bool declares_latin_1(std::string_view bytes) {
  const std::string start = in_lower_case(bytes.substr(0, std::min<size_t>(bytes.find('>'), 200)));
  return std::ranges::any_of(kLatinNames,
                             [&](const char* name) { return start.find(name) < start.size(); });
}

// The path of the score, which the first <rootfile> gives.
std::string root_path(const ZipMember& container) {
  const XmlDocument document(container.content(size_t{1} << 20));
  const pugi::xml_node file = document.root().first_element_by_path("container/rootfiles/rootfile");
  return document.attribute(file, "full-path").value_or("");
}

std::string unpacked(std::string_view zip) {
  const std::vector<ZipMember> members = zip_members(zip);
  const auto container = std::ranges::find(members, "META-INF/container.xml", &ZipMember::name);
  if (container == members.end()) {
    refuse("it is a zip archive without META-INF/container.xml, so not compressed MusicXML");
  }
  const std::string path = root_path(*container);
  const auto score = std::ranges::find(members, path, &ZipMember::name);
  if (score == members.end()) refuse("the archive lacks its score, '{}'", excerpt(path));
  return score->content(Score::kMaxBytes);
}

bool is_web_page(std::string_view bytes) {
  const std::string start = in_lower_case(bytes.substr(0, 200));
  return start.find("<!doctype html") < start.size() || start.find("<html") < start.size();
}

// Reads in the document's order, since XmlDocument is slow to go back.
class ScoreReader {
 public:
  explicit ScoreReader(XmlDocument& document) : document_(document) {}

  XmlScore read(pugi::xml_node root) && {
    for (const pugi::xml_node part : root.child("part-list").children("score-part")) {
      names_[part.attribute("id").value()] = text_in(document_, part.child("part-name"));
    }
    for (const pugi::xml_node part : root.children("part")) {
      const size_t index = add_part(part);
      size_t bar = 0;
      for (const pugi::xml_node measure : part.children("measure")) {
        add_bar(index, bar++, measure, measure);
      }
    }
    size_t bar = 0;
    std::map<std::string_view, size_t> indices;
    for (const pugi::xml_node measure : root.children("measure")) {
      for (const pugi::xml_node part : measure.children("part")) {
        const auto [entry, is_new] = indices.try_emplace(part.attribute("id").value());
        if (is_new) entry->second = add_part(part);
        add_bar(entry->second, bar, measure, part);
      }
      ++bar;
    }
    signs_.finish(score_.signs);
    return std::move(score_);
  }

 private:
  size_t add_part(pugi::xml_node part) {
    count_bars(1);
    score_.parts.push_back({.name = std::exchange(names_[part.attribute("id").value()], {})});
    readers_.emplace_back(document_, signs_);
    return readers_.size() - 1;
  }

  void add_bar(size_t part, size_t bar, pugi::xml_node measure, pugi::xml_node music) {
    std::vector<XmlBar>& bars = score_.parts[part].bars;
    if (bar < bars.size()) document_.reject(music, "this part is in the measure twice");
    count_bars(bar + 1 - bars.size());
    bars.resize(bar + 1);
    if (score_.signs.size() <= bar) score_.signs.resize(bar + 1);
    BarSigns& signs = score_.signs[bar];
    if (signs.place.empty()) {
      const std::string number = excerpt(document_.attribute(measure, "number").value_or(""));
      signs.place = "bar " + (number.empty() ? std::to_string(bar + 1) : number);
    }
    bars[bar] = readers_[part].read(music, bar, signs);
  }

  void count_bars(size_t more) {
    bars_ += more;
    if (bars_ > kMaxBars) refuse("its parts have over {} bars in all, the limit", kMaxBars);
  }

  XmlDocument& document_;
  XmlScore score_;
  SignReader signs_;
  std::map<std::string_view, std::string> names_;  // by id
  std::vector<PartReader> readers_;
  size_t bars_ = 0;
};

}  // namespace

XmlScore parse_musicxml(std::string_view bytes) {
  std::string converted;
  if (bytes.starts_with(kZipMagic)) {
    converted = unpacked(bytes);
    bytes = converted;
  }
  if (is_web_page(bytes)) {
    refuse("it is a web page; download the score itself, not the page that shows it");
  }
  if (std::ranges::count(bytes, '<') > kMaxTags) refuse("it has over {} tags, the limit", kMaxTags);
  if (declares_latin_1(bytes) && !is_utf8(bytes)) {
    converted = from_windows_1252(bytes);
    bytes = converted;
  }
  XmlDocument document(bytes);
  pugi::xml_node root = document.root().child("score-partwise");
  if (root.empty()) root = document.root().child("score-timewise");
  if (root.empty()) {
    refuse("it is XML without <score-partwise> or <score-timewise>; export the score as MusicXML");
  }
  return ScoreReader(document).read(root);
}

}  // namespace linnet::notation
