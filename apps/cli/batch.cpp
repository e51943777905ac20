#include "batch.h"

#include <cstdio>

#include "base/throwing_loop.h"
#include "print.h"

namespace linnet::cli {
namespace {

struct Loaded {
  std::optional<image::Picture> picture;
  vision::PreparedImage prepared;
  std::optional<Error> failure;
};

}  // namespace

image::Picture open_picture(const std::string& path) {
  return image::Picture::open(path == "-" ? "/dev/stdin" : path);
}

void Batch::add(const Json& json, const std::string& text) {
  if (!as_json_ && files_.size() > 1) {
    print(fmt::format("{}{}:\n", position() > failures_ ? "\n" : "",
                      on_one_line(files_[position()])));
  }
  if (!as_json_) print(text);
  results_.push_back(as_json_ ? json : Json());
}

void Batch::add_failure(const Error& error) {
  if (files_.size() == 1) throw error;  // NOLINT(misc-throw-by-value-catch-by-reference,cert-*)
  std::fputs(fmt::format("linnet: error: {}\n", on_one_line(error.what())).c_str(), stderr);
  results_.emplace_back();
  ++failures_;
}

void Batch::attempt(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    // What cannot be written for one file cannot be for the next.
    if (files_.size() == 1 || error.code() == ErrorCode::kIo) throw;
    add_failure(error.within(files_[position()]));
  }
}

void Batch::finish() const {
  if (as_json_) print_json(results_);
  if (failures_ > 0) {
    fail(ErrorCode::kInvalidArgument, "{} of the {} files could not be used", failures_,
         files_.size());
  }
}

void Batch::for_each_picture(const vision::ImageNetwork& network, Runner& runner,
                             const PictureUser& use) {
  constexpr size_t kMostAtOnce = 16;  // bounds the memory
  const size_t threads = network.pool().size();
  const size_t at_once = threads == 1 ? 1 : std::min(2 * threads, kMostAtOnce);
  while (position() < files_.size()) {
    std::vector<Loaded> group(std::min(at_once, files_.size() - position()));
    for_each_or_throw(&network.pool(), std::ssize(group), [&](int64_t index, int) {
      Loaded& loaded = group[index];
      try {
        const image::Picture& picture =
            loaded.picture.emplace(open_picture(files_[position() + index]));
        loaded.prepared = group.size() == 1 ? network.prepare(runner, picture)
                                            : network.input().prepare(picture, nullptr);
      } catch (const Error& error) {
        loaded.failure = error;
      }
    });
    for (const Loaded& loaded : group) {
      if (loaded.failure) {
        add_failure(*loaded.failure);
      } else {
        attempt([&] { use(loaded.picture.value(), loaded.prepared); });
      }
    }
  }
}

}  // namespace linnet::cli
