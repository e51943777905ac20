#include "hub/digest.h"

#include <openssl/evp.h>

#include <array>
#include <memory>
#include <string_view>

#include "base/error.h"
#include "base/mapped_file.h"
#include "base/shared_library.h"

namespace linnet {
namespace {

constexpr size_t kBlockBytes = size_t{4} << 20;

struct Crypto {
  SharedLibrary library{{"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.so", "libcrypto.3.dylib",
                         "libcrypto-3-x64.dll", "libcrypto-3-arm64.dll"},
                        "libssl3"};
  decltype(&EVP_MD_CTX_new) create = library.find<decltype(EVP_MD_CTX_new)>("EVP_MD_CTX_new");
  decltype(&EVP_MD_CTX_free) destroy = library.find<decltype(EVP_MD_CTX_free)>("EVP_MD_CTX_free");
  decltype(&EVP_DigestInit) start = library.find<decltype(EVP_DigestInit)>("EVP_DigestInit");
  decltype(&EVP_DigestUpdate) add = library.find<decltype(EVP_DigestUpdate)>("EVP_DigestUpdate");
  decltype(&EVP_DigestFinal) finish = library.find<decltype(EVP_DigestFinal)>("EVP_DigestFinal");
};

// `algorithm` names libcrypto's function for it.
std::string digest(const char* algorithm, std::string_view prefix, const MappedFile& file) {
  static const Crypto crypto;
  const std::unique_ptr<EVP_MD_CTX, decltype(crypto.destroy)> context(crypto.create(),
                                                                      crypto.destroy);
  const auto check = [&](int status) {
    if (status != 1) fail(ErrorCode::kRuntime, "libcrypto's {} failed; reinstall it", algorithm);
  };
  check(context != nullptr ? 1 : 0);
  check(crypto.start(context.get(), crypto.library.find<const EVP_MD*()>(algorithm)()));
  check(crypto.add(context.get(), prefix.data(), prefix.size()));
  for (size_t offset = 0; offset < file.text().size(); offset += kBlockBytes) {
    const std::string_view block = file.text().substr(offset, kBlockBytes);
    check(crypto.add(context.get(), block.data(), block.size()));
    file.release_pages();
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  check(crypto.finish(context.get(), hash.data(), &size));

  std::string hexadecimal;
  for (unsigned i = 0; i < size; ++i) hexadecimal += fmt::format("{:02x}", hash[i]);
  return hexadecimal;
}

}  // namespace

std::string sha256_of(const std::filesystem::path& file) {
  return digest("EVP_sha256", {}, MappedFile(file));
}

std::string git_blob_sha1_of(const std::filesystem::path& file) {
  const MappedFile content(file);
  return digest("EVP_sha1", fmt::format("blob {}{}", content.text().size(), '\0'), content);
}

}  // namespace linnet
