#include "linnet/page.h"

#include <mutex>
#include <set>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/images.h"
#include "api/models.h"
#include "api/schedulers.h"
#include "base/idle_pool.h"
#include "tasks/vision/answerer.h"
#include "tasks/vision/ocr/page_reader.h"
#include "tasks/vision/results_json.h"

namespace linnet::api {
namespace {

using vision::Excerpt;

struct OcrObject {
  using Handle = linnet_ocr;
  static constexpr std::string_view kKind = "ocr";

  std::shared_ptr<const vision::OcrModels> models;
  std::shared_ptr<Allocator> allocator;
  IdlePool<vision::PageReader> readers{
      1, [this] { return std::make_unique<vision::PageReader>(models); }};
};

struct AnswererObject {
  using Handle = linnet_answerer;
  static constexpr std::string_view kKind = "answerer";

  std::unique_ptr<const vision::Answerer> answerer;
  std::shared_ptr<Allocator> allocator;
  IdlePool<Runner> runners{1, [this] { return std::make_unique<Runner>(answerer->model()); }};
};

class PageObject {
 public:
  using Handle = linnet_page;
  static constexpr std::string_view kKind = "page";

  PageObject(vision::Page read, vision::DateOrder order)
      : page_(std::move(read)), receipt_(vision::Receipt::read(page_, order)) {}

  const vision::Page& page() const { return page_; }
  const vision::Receipt& receipt() const { return receipt_; }

  // Each distinct text is held once, for as long as the page is.
  const char* keep(std::string text) {
    const std::lock_guard lock(mutex_);
    return texts_.insert(std::move(text)).first->c_str();
  }

  linnet_excerpt describe(const Excerpt& excerpt) {
    return {
        .text = keep(excerpt.text), .confidence = excerpt.confidence, .box = box_of(excerpt.box)};
  }

  template <typename Value>
  linnet_excerpt describe(const std::optional<vision::Field<Value>>& field) {
    if (!field) return {};
    linnet_excerpt excerpt = describe(field->source);
    if constexpr (std::is_integral_v<Value>) {
      excerpt.hundredths = field->value;
    } else {
      excerpt.value = keep(field->value);
    }
    return excerpt;
  }

  linnet_excerpt describe(linnet_receipt_field field) {
    const std::array texts = {&receipt_.merchant, &receipt_.date, &receipt_.currency};
    const std::array amounts = {&receipt_.subtotal, &receipt_.tax, &receipt_.total};
    if (field < LINNET_RECEIPT_MERCHANT || field > LINNET_RECEIPT_TOTAL) {
      fail(ErrorCode::kInvalidArgument, "{} is not a linnet_receipt_field",
           static_cast<int>(field));
    }
    return field < LINNET_RECEIPT_SUBTOTAL ? describe(*texts[field])
                                           : describe(*amounts[field - LINNET_RECEIPT_SUBTOTAL]);
  }

 private:
  vision::Page page_;
  vision::Receipt receipt_;
  std::mutex mutex_;
  std::set<std::string> texts_;
};

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_ocr_load(const char* place, const linnet_ocr_options* options,
                              linnet_ocr** ocr) {
  return guarded(__func__, [&] {
    linnet_ocr*& result = result_argument(ocr, "ocr");
    const auto given = read_options(options, linnet_ocr_options LINNET_OCR_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    vision::OcrFiles files = {optional_text(given.detector), optional_text(given.recognizer),
                              optional_text(given.alphabet)};
    if (!files.detector || !files.recognizer) files.complete_from(required(place, "place"));
    const AllocatorScope scope(settings.allocator);
    auto object = std::make_shared<OcrObject>();
    object->models = vision::OcrModels::load(files, settings.engine);
    object->allocator = settings.allocator;
    result = publish(std::move(object));
  });
}

linnet_status linnet_ocr_destroy(linnet_ocr* ocr) {
  return guarded(__func__, [&] { retire<OcrObject>(ocr); });
}

linnet_status linnet_ocr_read(const linnet_ocr* ocr, const linnet_image* image,
                              const linnet_page_options* options, linnet_page** page) {
  return guarded(__func__, [&] {
    linnet_page*& result = result_argument(page, "page");
    const auto object = lookup<OcrObject>(ocr);
    const auto given = read_options(options, linnet_page_options LINNET_PAGE_OPTIONS_INIT);
    const auto order =
        choice_of<vision::DateOrder>(given.date_order, vision::kDateOrderNames, "date_order");
    const AllocatorScope scope(object->allocator);
    const auto reader = object->readers.take();
    reader->job().set_urgency(urgency_of(given.priority, LINNET_FOREVER));
    result = publish(std::make_shared<PageObject>(reader->read(picture_of(image)),
                                                  order.value_or(vision::DateOrder::kAuto)));
  });
}

linnet_status linnet_page_destroy(linnet_page* page) {
  return guarded(__func__, [&] { retire<PageObject>(page); });
}

linnet_status linnet_page_get_info(const linnet_page* page, linnet_page_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const auto object = lookup<PageObject>(page);
    const vision::Receipt& receipt = object->receipt();
    result.set({.text = object->keep(object->page().text()),
                .aligned_text = object->keep(object->page().aligned_text()),
                .json = object->keep(vision::page_json(object->page()).text()),
                .receipt_json = object->keep(vision::receipt_json(receipt).text()),
                .line_count = object->page().lines.size(),
                .item_count = receipt.items.size(),
                .adds_up = receipt.adds_up ? int32_t{*receipt.adds_up} : -1});
  });
}

linnet_status linnet_page_get_line(const linnet_page* page, size_t index, linnet_excerpt* line) {
  return guarded(__func__, [&] {
    const StructResult result(line, "line");
    const auto object = lookup<PageObject>(page);
    check_index(index, object->page().lines.size(), "lines");
    result.set(object->describe(object->page().lines[index].excerpt()));
  });
}

linnet_status linnet_page_get_field(const linnet_page* page, linnet_receipt_field field,
                                    linnet_excerpt* excerpt) {
  return guarded(__func__, [&] {
    const StructResult result(excerpt, "excerpt");
    result.set(lookup<PageObject>(page)->describe(field));
  });
}

linnet_status linnet_page_get_item(const linnet_page* page, size_t index, linnet_excerpt* item) {
  return guarded(__func__, [&] {
    const StructResult result(item, "item");
    const auto object = lookup<PageObject>(page);
    check_index(index, object->receipt().items.size(), "items");
    const vision::ReceiptItem& found = object->receipt().items[index];
    linnet_excerpt excerpt = object->describe(std::optional(found.amount));
    excerpt.value = object->keep(found.name);
    excerpt.quantity = found.quantity.value_or(0);
    result.set(excerpt);
  });
}

linnet_status linnet_answerer_load(const char* name, const linnet_model_options* options,
                                   linnet_answerer** answerer) {
  return guarded(__func__, [&] {
    linnet_answerer*& result = result_argument(answerer, "answerer");
    const ModelSettings settings = model_settings(options);
    const AllocatorScope scope(settings.allocator);
    auto object = std::make_shared<AnswererObject>();
    object->answerer = std::make_unique<vision::Answerer>(ModelBundle::open(required(name, "name")),
                                                          settings.engine);
    object->allocator = settings.allocator;
    result = publish(std::move(object));
  });
}

linnet_status linnet_answerer_destroy(linnet_answerer* answerer) {
  return guarded(__func__, [&] { retire<AnswererObject>(answerer); });
}

linnet_status linnet_page_ask(const linnet_page* page, const linnet_answerer* answerer,
                              const char* question, linnet_excerpt* answer) {
  return guarded(__func__, [&] {
    const StructResult result(answer, "answer");
    const auto object = lookup<PageObject>(page);
    const auto asked = lookup<AnswererObject>(answerer);
    const AllocatorScope scope(asked->allocator);
    const std::optional<Excerpt> found = asked->answerer->answer(
        *asked->runners.take(), object->page(), text_argument(question, "question"));
    if (found) result.set(object->describe(*found));
  });
}
