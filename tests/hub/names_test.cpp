#include "hub/names.h"

#include <gtest/gtest.h>

#include "base/shared_library.h"
#include "hub/digest.h"
#include "hub/documents.h"
#include "hub/http.h"
#include "support/scratch_folder.h"

namespace linnet {
namespace {

TEST(Names, NothingLeadsOutOfTheCache) {
  EXPECT_TRUE(is_repository_name("onnx-community/Kokoro-82M-v1.0-ONNX"));
  for (const char* name : {"a", "a/", "/b", "a/b/c", "../b", "a/..", "a--b/c", "a b/c", "~/b"}) {
    EXPECT_FALSE(is_repository_name(name)) << name;
  }
  EXPECT_TRUE(is_repository_path("pt/tugão voice/a..b.onnx"));
  for (const char* path : {"", "/a", "a/", "a//b", "..", "a/../b", "./a", "a\\b", "a\nb"}) {
    EXPECT_FALSE(is_repository_path(path)) << path;
  }
  EXPECT_TRUE(is_etag("5d41402a-3"));
  for (const char* etag : {"", "..", "../a", "a/b", "a.incomplete"}) {
    EXPECT_FALSE(is_etag(etag)) << etag;
  }
  EXPECT_TRUE(is_commit(std::string(40, 'f')));
  EXPECT_FALSE(is_commit("../" + std::string(37, 'f')));
}

TEST(Urls, AnOriginIsTheSchemeHostAndPort) {
  EXPECT_EQ(origin_of("https://Hub.test/a/b?c"), "https://hub.test");
  EXPECT_EQ(origin_of("http://user:secret@hub.test:81/a@b"), "http://hub.test:81");
  EXPECT_EQ(origin_of("https://hub.test@other.test"), "https://other.test");
  EXPECT_EQ(origin_of("https://other.test?@hub.test"), "https://other.test");
}

TEST(Urls, PathsAreEscaped) {
  EXPECT_EQ(percent_encode("pt/tugão a_b-c.onnx?#%"), "pt/tug%C3%A3o%20a_b-c.onnx%3F%23%25");
}

// The values are FIPS 180's example, and what `git hash-object` prints.
TEST(Digest, MatchesPublishedValues) {
  const ScratchFolder folder;
  EXPECT_EQ(sha256_of(folder.write("a", "abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(git_blob_sha1_of(folder.write("b", "hello\n")),
            "ce013625030ba8dba906f756967f9e9ca394464a");
  EXPECT_EQ(git_blob_sha1_of(folder.write("c", "")), "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391");
}

TEST(SharedLibrary, SaysWhatToInstall) {
  EXPECT_TRUE(
      fails_saying("install absent1", [] { SharedLibrary({"libabsent.so.1"}, "absent1"); }));
  const SharedLibrary maths({"libabsent.so.1", "libm.so.6"}, "libc6");
  EXPECT_EQ(maths.find<double(double)>("sqrt")(9), 3);
  EXPECT_TRUE(fails_saying("lacks absent", [&] { maths.find<void()>("absent"); }));
}

TEST(Documents, DropWhatIsUnsafeOrMalformed) {
  const auto voices = parse_catalogue(R"({
    "good": {"num_speakers": 2, "aliases": ["old", 1], "files": {"a/b.onnx": {"size_bytes": 7}}},
    "escaping": {"files": {"../b.onnx": {}}}, "odd": {"files": [1], "language": 2}, "null": null})");
  ASSERT_EQ(voices.size(), 1U);
  EXPECT_EQ(voices[0].path, "a/b.onnx");
  EXPECT_EQ(voices[0].bytes, 7U);
  EXPECT_EQ(voices[0].speakers, 2U);
  EXPECT_EQ(voices[0].aliases, std::vector<std::string>{"old"});

  const Listing listing =
      parse_listing(R"({"sha": ")" + std::string(40, 'a') +
                    R"(", "siblings": [{"rfilename": "/b"}, {"rfilename": "a"}, 3]})");
  EXPECT_EQ(listing.paths, std::vector<std::string>{"a"});
  EXPECT_TRUE(fails_saying("no list of files", [] { parse_listing("<html>"); }));
}

}  // namespace
}  // namespace linnet
