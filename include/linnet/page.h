// The text in a picture, a receipt's fields, and answers to questions about them. base.h states the
// conventions, and docs/extract.md the models and the rules. Threads may use each handle at the
// same time.
#ifndef LINNET_PAGE_H
#define LINNET_PAGE_H

#include "linnet/base.h"
#include "linnet/image.h"
#include "linnet/model.h"
#include "linnet/scheduler.h"

#ifdef __cplusplus
extern "C" {
#endif

// PP-OCR's detector and recogniser.
typedef struct linnet_ocr linnet_ocr;

// What was read in one picture. The texts that it gives stay valid as long as it does.
typedef struct linnet_page linnet_page;

typedef struct linnet_ocr_options {
  size_t struct_size;
  const linnet_model_options* model;  // the device, threads and allocator; null for the defaults
  const char* detector;               // each of these three replaces the one that would be found
  const char* recognizer;
  const char* alphabet;
} linnet_ocr_options;

#define LINNET_OCR_OPTIONS_INIT {sizeof(linnet_ocr_options), NULL, NULL, NULL, NULL}

// `place` is a folder or a hub repository. It may be null if the options name both models.
LINNET_API linnet_status linnet_ocr_load(const char* place, const linnet_ocr_options* options,
                                         linnet_ocr** ocr);
LINNET_API linnet_status linnet_ocr_destroy(linnet_ocr* ocr);

typedef struct linnet_page_options {
  size_t struct_size;
  linnet_priority priority;
  const char* date_order;  // "dmy", "mdy" or "ymd"; null for what a receipt suggests
} linnet_page_options;

#define LINNET_PAGE_OPTIONS_INIT {sizeof(linnet_page_options), LINNET_PRIORITY_NORMAL, NULL}

LINNET_API linnet_status linnet_ocr_read(const linnet_ocr* ocr, const linnet_image* image,
                                         const linnet_page_options* options, linnet_page** page);
LINNET_API linnet_status linnet_page_destroy(linnet_page* page);

typedef struct linnet_page_info {
  size_t struct_size;
  const char* text;          // each line ends with a line feed
  const char* aligned_text;  // with spaces that keep the columns
  const char* json;          // as `linnet extract --text --json` prints it, with the cells
  const char* receipt_json;  // as `linnet extract` does
  size_t line_count;
  size_t item_count;
  int32_t adds_up;  // 1 if the items make the total, 0 if not, and -1 if either is missing
} linnet_page_info;

#define LINNET_PAGE_INFO_INIT {sizeof(linnet_page_info), NULL, NULL, NULL, NULL, 0, 0, 0}

LINNET_API linnet_status linnet_page_get_info(const linnet_page* page, linnet_page_info* info);

// A part of a page. For a field or an answer that is not found, it is all null and zero.
typedef struct linnet_excerpt {
  size_t struct_size;
  const char* text;    // as it was read
  const char* value;   // a name, a date as "2031-03-04", or a currency as "EUR"; else null
  int64_t hundredths;  // an amount, in those of the currency's main unit
  double quantity;     // of an item, or 0 if it states none
  double confidence;
  linnet_box box;
} linnet_excerpt;

#define LINNET_EXCERPT_INIT {sizeof(linnet_excerpt), NULL, NULL, 0, 0, 0, {0, 0, 0, 0}}

typedef enum linnet_receipt_field LINNET_INT_ENUM {
  LINNET_RECEIPT_MERCHANT = 0,
  LINNET_RECEIPT_DATE = 1,
  LINNET_RECEIPT_CURRENCY = 2,
  LINNET_RECEIPT_SUBTOTAL = 3,
  LINNET_RECEIPT_TAX = 4,
  LINNET_RECEIPT_TOTAL = 5
} linnet_receipt_field;

LINNET_API linnet_status linnet_page_get_line(const linnet_page* page, size_t index,
                                              linnet_excerpt* line);
LINNET_API linnet_status linnet_page_get_field(const linnet_page* page, linnet_receipt_field field,
                                               linnet_excerpt* excerpt);
LINNET_API linnet_status linnet_page_get_item(const linnet_page* page, size_t index,
                                              linnet_excerpt* item);

// ---- Questions

// A model for extractive question answering.
typedef struct linnet_answerer linnet_answerer;

LINNET_API linnet_status linnet_answerer_load(const char* name, const linnet_model_options* options,
                                              linnet_answerer** answerer);
LINNET_API linnet_status linnet_answerer_destroy(linnet_answerer* answerer);

// The page keeps the answer's text.
LINNET_API linnet_status linnet_page_ask(const linnet_page* page, const linnet_answerer* answerer,
                                         const char* question, linnet_excerpt* answer);

#ifdef __cplusplus
}
#endif

#endif  // LINNET_PAGE_H
