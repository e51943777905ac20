#include "image/font.h"

#include "base/unicode.h"

namespace linnet::image::font {
namespace {

constexpr char kFirst = ' ';
constexpr char kEmptyBox = '\x7F';
constexpr size_t kGlyphsInStrip = 12;

// clang-format off
constexpr std::string_view kDots =
    "        #    # #   # #    #   ##     ##     #      #   #                "
    "        #    # #   # #   #### ##  # #  #    #     #     #   # # #   #   "
    "        #         ##### # #      #  # #          #       #   ###    #   "
    "        #          # #   ###    #    #           #       #  # # # ##### "
    "        #         #####   # #  #    # # #        #       #          #   "
    "                   # #  ####  #  ## #  #          #     #           #   "
    "        #          # #    #      ##  ## #          #   #                "
    "                                                                        "
    "                                                                        "

    "                      #  ###    #    ###   ###     #  #####   ##  ##### "
    "                      # #   #  ##   #   # #   #   ##  #      #        # "
    "                     #  #   #   #       #     #  # #  ####  #        #  "
    "       ####         #   #   #   #      #    ##  #  #      # ####     #  "
    "                   #    #   #   #     #       # #####     # #   #   #   "
    "                  #     #   #   #    #    #   #    #  #   # #   #   #   "
    "  #           #   #      ###   ###  #####  ###     #   ###   ###    #   "
    "  #                                                                     "
    " #                                                                      "

    " ###   ###                                 ###   ###   ###  ####   #### "
    "#   # #   #                #         #    #   # #   # #   # #   # #     "
    "#   # #   #   #     #     #   #####   #       # # ### #   # #   # #     "
    " ###   ####              #             #     #  # # # ##### ####  #     "
    "#   #     #               #   #####   #     #   # ### #   # #   # #     "
    "#   #    #                 #         #          #     #   # #   # #     "
    " ###   ##     #     #                       #    #### #   # ####   #### "
    "                    #                                                   "
    "                   #                                                    "

    "####  ##### #####  #### #   #  ###      # #   # #     #   # #   #  ###  "
    "#   # #     #     #     #   #   #       # #  #  #     ## ## ##  # #   # "
    "#   # #     #     #     #   #   #       # # #   #     # # # ##  # #   # "
    "#   # ####  ####  #  ## #####   #       # ##    #     # # # # # # #   # "
    "#   # #     #     #   # #   #   #       # # #   #     #   # #  ## #   # "
    "#   # #     #     #   # #   #   #   #   # #  #  #     #   # #  ## #   # "
    "####  ##### #      #### #   #  ###   ###  #   # ##### #   # #   #  ###  "
    "                                                                        "
    "                                                                        "

    "####   ###  ####   #### ##### #   # #   # #   # #   # #   # #####  ###  "
    "#   # #   # #   # #       #   #   # #   # #   # #   # #   #     #  #    "
    "#   # #   # #   # #       #   #   # #   # #   #  # #   # #     #   #    "
    "####  #   # ####   ###    #   #   # #   # # # #   #     #     #    #    "
    "#     # # # #  #      #   #   #   #  # #  # # #  # #    #    #     #    "
    "#     #  #  #   #     #   #   #   #  # #  ## ## #   #   #   #      #    "
    "#      ## # #   # ####    #    ###    #   #   # #   #   #   #####  ###  "
    "                                                                        "
    "                                                                        "

    "#      ###    #          #          #               #         ##        "
    "#        #   # #          #         #               #        #          "
    " #       #  #   #              ###  ####   ####  ####  ###  ####   #### "
    "  #      #                        # #   # #     #   # #   #  #    #   # "
    "   #     #                     #### #   # #     #   # #####  #    #   # "
    "    #    #                    #   # #   # #     #   # #      #    #   # "
    "    #  ###                     #### ####   ####  ####  ####  #     #### "
    "                  #####                                               # "
    "                                                                   ###  "

    "#       #      #  #      ##                                             "
    "#                 #       #                                             "
    "####   ##     ##  #  #    #   ####  ####   ###  ####   #### # ##   #### "
    "#   #   #      #  # #     #   # # # #   # #   # #   # #   # ##  # #     "
    "#   #   #      #  ##      #   # # # #   # #   # #   # #   # #      ###  "
    "#   #   #      #  # #     #   # # # #   # #   # #   # #   # #         # "
    "#   #  ###     #  #  #   ###  # # # #   #  ###  ####   #### #     ####  "
    "               #                                #         #             "
    "             ##                                 #         #             "

    " #                                           ##   #   ##          ##### "
    " #                                          #     #     #         #   # "
    "####  #   # #   # #   # #   # #   # #####   #     #     #    #    #   # "
    " #    #   # #   # #   #  # #  #   #    #  ##      #      ## # # # #   # "
    " #    #   # #   # # # #   #   #   #   #     #     #     #      #  #   # "
    " #    #   #  # #  # # #  # #  #   #  #      #     #     #         #   # "
    "  ###  ####   #    # #  #   #  #### #####    ##   #   ##          ##### "
    "                                  #                                     "
    "                               ###                                      ";
// clang-format on
static_assert(kDots.size() == size_t{kEmptyBox - kFirst + 1} * kAdvance * kHeight);

}  // namespace

std::string glyphs_of(std::string_view text) {
  std::string glyphs;
  for (const char32_t c : decomposed(from_utf8(text))) {
    if (is_combining_mark(c)) continue;
    glyphs += is_space(c) ? kFirst : c < kEmptyBox ? static_cast<char>(c) : kEmptyBox;
  }
  return glyphs;
}

bool has_dot(char glyph, int row, int column) {
  const size_t index = glyph - kFirst;
  const size_t line = index / kGlyphsInStrip * kHeight + row;
  return kDots[(line * kGlyphsInStrip + index % kGlyphsInStrip) * kAdvance + column] == '#';
}

}  // namespace linnet::image::font
