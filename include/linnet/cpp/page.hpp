// The text in a picture, and a receipt's fields. See linnet/page.h.
#ifndef LINNET_CPP_PAGE_HPP
#define LINNET_CPP_PAGE_HPP

#include <string>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/image.hpp"
#include "linnet/cpp/model.hpp"
#include "linnet/page.h"

namespace linnet {
inline namespace v1 {

// The C structs, with their defaults filled in.
struct OcrOptions : linnet_ocr_options {
  OcrOptions() : linnet_ocr_options LINNET_OCR_OPTIONS_INIT {}
};
struct PageOptions : linnet_page_options {
  PageOptions() : linnet_page_options LINNET_PAGE_OPTIONS_INIT {}
};

class Answerer : public Handle<linnet_answerer, linnet_answerer_destroy> {
 public:
  using Handle::Handle;

  static Answerer load(const std::string& name, const ModelOptions& options = {}) {
    return Answerer(
        detail::result_of<linnet_answerer*>(linnet_answerer_load, name.c_str(), &options));
  }
};

// The texts that it gives are valid as long as it is.
class Page : public Handle<linnet_page, linnet_page_destroy> {
 public:
  using Handle::Handle;

  linnet_page_info info() const {
    return detail::struct_of<linnet_page_info>(linnet_page_get_info, get());
  }

  linnet_excerpt line(size_t index) const {
    return detail::struct_of<linnet_excerpt>(linnet_page_get_line, get(), index);
  }
  linnet_excerpt field(linnet_receipt_field which) const {
    return detail::struct_of<linnet_excerpt>(linnet_page_get_field, get(), which);
  }
  linnet_excerpt item(size_t index) const {
    return detail::struct_of<linnet_excerpt>(linnet_page_get_item, get(), index);
  }

  linnet_excerpt ask(const Answerer& answerer, const std::string& question) const {
    return detail::struct_of<linnet_excerpt>(linnet_page_ask, get(), answerer.get(),
                                             question.c_str());
  }
};

class Ocr : public Handle<linnet_ocr, linnet_ocr_destroy> {
 public:
  using Handle::Handle;

  static Ocr load(const std::string& name, const OcrOptions& options = {}) {
    return Ocr(detail::result_of<linnet_ocr*>(linnet_ocr_load, name.c_str(), &options));
  }

  Page read(const Image& image, const PageOptions& options = {}) const {
    return Page(detail::result_of<linnet_page*>(linnet_ocr_read, get(), image.get(), &options));
  }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_PAGE_HPP
