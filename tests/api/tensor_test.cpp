// Ownership, allocators and bad input. tests/e2e/test_api_tensors.py checks the numbers.
#include "linnet/cpp/tensor.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>
#include <thread>

#include "expect_error.h"
#include "linnet/cpp/model.hpp"
#include "support/onnx_writer.h"

namespace linnet {
namespace {

using testing::Each;
using testing::ElementsAre;

constexpr linnet_dtype kF32 = LINNET_DTYPE_F32;
constexpr linnet_status kFull = LINNET_ERROR_OUT_OF_MEMORY;

testing::AssertionResult refuses(std::string_view words, const std::function<void()>& body) {
  return throws(body, LINNET_ERROR_INVALID_ARGUMENT, words);
}

void count_release(void* user) { ++*static_cast<int*>(user); }

Tensor matrix() { return Tensor::from({2, 3}, {1, 2, 3, 4, 5, 6}); }

// A tensor that takes this many lines of 64 bytes from a pool.
Tensor lines(int64_t count, const Allocator& pool) {
  return Tensor::zeros(LINNET_DTYPE_U8, {count - 1, 64}, pool);
}

TEST(Tensor, ViewsShareWrappedMemoryAndTheLastOneReleasesIt) {
  std::array<float, 6> values = {1, 2, 3, 4, 5, 6};
  int releases = 0;
  linnet_wrap_options options = LINNET_WRAP_OPTIONS_INIT;
  options.user = &releases;
  options.release = count_release;
  EXPECT_TRUE(refuses("takes 24 bytes, but has 20",
                      [&] { Tensor::wrap_bytes(kF32, {6}, values.data(), 20, options); }));
  Tensor column = Tensor::wrap_bytes(kF32, {6}, values.data(), sizeof values, options)
                      .reshape({2, -1})
                      .slice(-1, -1);
  EXPECT_EQ(releases, 0);
  EXPECT_THAT(column.shape(), ElementsAre(2, 1));
  EXPECT_THAT(column.strides(), ElementsAre(3, 1));
  EXPECT_EQ(column.info().data, &values[2]);
  EXPECT_EQ(column.info().byte_count, 16U);
  column.fill(0.5);
  EXPECT_THAT(values, ElementsAre(1, 2, 0.5, 4, 5, 0.5));
  column.reset();
  EXPECT_EQ(releases, 1);
}

TEST(Tensor, WrapsStridedAndUnalignedMemory) {
  const std::array<float, 3> values = {1, 2, 3};
  alignas(float) std::array<char, 13> bytes{};
  std::memcpy(&bytes[1], values.data(), sizeof values);
  const std::array<int64_t, 2> strides = {0, 2};
  linnet_wrap_options options = LINNET_WRAP_OPTIONS_INIT;
  options.strides = strides.data();
  const Tensor repeated = Tensor::wrap_bytes(kF32, {2, 2}, &bytes[1], 12, options);
  EXPECT_THAT(repeated.to_vector<int>(), ElementsAre(1, 3, 1, 3));

  const Tensor dense = Tensor::wrap_bytes(kF32, {3}, &bytes[1], 12);
  multiply_into(dense, dense, dense);
  EXPECT_THAT(dense.to_vector(), ElementsAre(1, 4, 9));
  EXPECT_TRUE(refuses("not a dense array", [&] { dense.data<float>(); }));
}

TEST(Tensor, Int4IsPackedInTheCallersMemory) {
  std::array<uint8_t, 3> bytes = {0xF1, 0x87, 0xA3};
  const Tensor tensor = Tensor::wrap_bytes(LINNET_DTYPE_I4, {5}, bytes.data(), bytes.size());
  EXPECT_THAT(tensor.to_vector(), ElementsAre(1, -1, 7, -8, 3));
  const Tensor middle = tensor.slice(0, 1, 3);
  EXPECT_EQ(middle.info().first_bit, 4);
  EXPECT_EQ(middle.info().byte_count, 2U);
  middle.write({2.4F, -100});
  EXPECT_THAT(bytes, ElementsAre(0x21, 0x88, 0xA3));

  std::array<uint8_t, 3> copy = {0xFF, 0xFF, 0xFF};
  check(linnet_tensor_read(tensor.get(), LINNET_DTYPE_I4, copy.data(), copy.size()));
  EXPECT_THAT(copy, ElementsAre(0x21, 0x88, 0x03));
}

TEST(Tensor, ReadOnlyMemoryIsNeverWritten) {
  const std::array<float, 2> values = {1, 2};
  const Tensor view = Tensor::wrap({2}, values.data(), values.size()).reshape({1, 2});
  EXPECT_TRUE(refuses("read-only", [&] { view.fill(0); }));
  EXPECT_TRUE(refuses("read-only", [&] { view.write({0, 0}); }));
  EXPECT_TRUE(refuses("read-only", [&] { add_into(view, view, view); }));
  EXPECT_TRUE(refuses("read-only", [&] { view.data<float>(); }));
  EXPECT_EQ(view.data<const float>(), values.data());
  EXPECT_FALSE(view.copy().info().is_read_only);
}

TEST(Tensor, TargetsMayOverlapOperands) {
  const Tensor square = Tensor::from({2, 2}, {1, 2, 3, 4});
  matmul_into(square, square, square);
  EXPECT_THAT(square.to_vector(), ElementsAre(7, 10, 15, 22));
  square.transpose({1, 0}).copy_into(square);
  EXPECT_THAT(square.to_vector(), ElementsAre(7, 15, 10, 22));
  subtract_into(square, square.slice(0, 0, 1), square);
  EXPECT_THAT(square.to_vector(), ElementsAre(0, 0, 3, 7));
  divide_into(square, Tensor::from({}, {-1}), square);
  apply_into(square, LINNET_FUNCTION_RELU, square);
  softmax_into(square, 0, square);
  EXPECT_THAT(square.to_vector(), Each(0.5F));
}

TEST(Tensor, StringsCanBeViewedAndCopied) {
  const std::string with_zero("a\0b", 3);
  Tensor texts = Tensor::from_strings({2, 2}, {"één", "", with_zero, "d"});
  const Tensor copy = texts.transpose({1, 0}).copy();
  EXPECT_TRUE(refuses("read-only", [&] { copy.copy_into(texts); }));
  EXPECT_TRUE(refuses("cannot be converted", [&] { texts.to_vector(); }));
  EXPECT_TRUE(refuses("does not hold numbers", [&] { softmax(texts); }));
  EXPECT_TRUE(refuses("no string", [&] { matrix().to_strings(); }));
  EXPECT_TRUE(refuses("takes 2 texts", [&] { Tensor::from_strings({2}, {"a"}); }));
  texts.reset();
  EXPECT_THAT(copy.to_strings(), ElementsAre("één", with_zero, "", "d"));
}

TEST(Tensor, RefusesBadArguments) {
  const Tensor x = matrix();
  const Tensor one = Tensor::from({}, {1});
  constexpr int64_t kHuge = INT64_MAX;
  const auto wrap_with = [](int64_t stride) {
    float value = 0;
    linnet_wrap_options options = LINNET_WRAP_OPTIONS_INIT;
    options.strides = &stride;
    return Tensor::wrap_bytes(kF32, {3}, &value, sizeof value, options);
  };
  const std::vector<std::pair<std::string_view, std::function<void()>>> cases = {
      {"negative size", [] { Tensor::zeros(kF32, {2, -1}); }},
      {"2^40", [&] { Tensor::zeros(kF32, {kHuge, kHuge}); }},
      {"limit is 10", [] { Tensor::zeros(kF32, Shape(11, 1)); }},
      {"not a linnet_dtype", [] { Tensor::zeros(static_cast<linnet_dtype>(14), {1}); }},
      {"create_strings", [] { Tensor::zeros(LINNET_DTYPE_STRING, {1}); }},
      {"takes 12 bytes, not 8", [] { Tensor::from({3}, {1, 2}); }},
      {"data", [] { Tensor::wrap_bytes(kF32, {1}, nullptr, 4); }},
      {"must not be negative", [&] { wrap_with(-1); }},
      {"2^48", [&] { wrap_with(kHuge); }},
      {"has 6 elements, not 0", [&] { check(linnet_tensor_read_floats(x.get(), nullptr, 0)); }},
      {"values", [&] { check(linnet_tensor_write_floats(x.get(), nullptr, 6)); }},
      {"does not hold the 6", [&] { x.reshape({4}); }},
      {"do not decide", [&] { x.reshape({0, -1}); }},
      {"only one", [&] { x.reshape({-1, -1}); }},
      {"no axis 2", [&] { x.slice(2, 0); }},
      {"does not lie within", [&] { x.slice(1, 0, 4); }},
      {"does not lie within", [&] { x.slice(1, 2, 1); }},
      {"does not lie within", [&] { x.slice(1, INT64_MIN); }},
      {"step", [&] { x.slice(1, 0, 3, 0); }},
      {"twice", [&] { x.transpose({0, -2}); }},
      {"each axis", [&] { x.transpose({0}); }},
      {"do not broadcast", [&] { x + x.reshape({3, 2}); }},
      {"columns", [&] { matmul(x, x); }},
      {"scalar", [&] { matmul(x, one); }},
      {"leading axes", [&] { matmul(x.reshape({2, 3, 1}), x.reshape({3, 1, 2})); }},
      {"no axis -1", [&] { softmax(one); }},
      {"must have the shape [2, 3]", [&] { add_into(x, x, one); }},
      {"not a linnet_function", [&] { apply(x, static_cast<linnet_function>(-1)); }},
      {"cannot be float32", [&] { x.quantize(kF32, one); }},
      {"the shape [2]", [&] { x.quantize(LINNET_DTYPE_I8, x); }},
      {"zero point", [&] { x.quantize(LINNET_DTYPE_I8, one, x); }},
      {"block size", [&] { x.quantize(LINNET_DTYPE_I8, x, {}, 0, kHuge); }},
      {"threads", [] { set_tensor_threads(-1); }},
      {"at least 256", [] { Allocator::pool(0); }},
      {"memory", [] { Allocator::pool_over(nullptr, 4096); }},
      {"allocate", [] { Allocator::custom({}, {}); }},
  };
  for (const auto& [words, body] : cases) EXPECT_TRUE(refuses(words, body)) << words;
  EXPECT_THAT(x.slice(1, 1, 3, kHuge).to_vector(), ElementsAre(2, 5));
  EXPECT_TRUE(throws([] { Tensor::zeros(LINNET_DTYPE_F64, {1 << 20, 1 << 20}); }, kFull, "memory"));
  EXPECT_TRUE(throws([] { Allocator::pool(SIZE_MAX); }, kFull, "memory"));
}

TEST(Tensor, RefusesNullAndStaleHandles) {
  const Tensor x = matrix();
  linnet_tensor* const stale = matrix().get();
  for (linnet_tensor* bad : {stale, static_cast<linnet_tensor*>(nullptr)}) {
    linnet_tensor* result = x.get();
    EXPECT_TRUE(invalid(linnet_tensor_add(x.get(), bad, &result), "b"));
    EXPECT_EQ(result, nullptr);
    EXPECT_TRUE(
        invalid(linnet_tensor_matmul_into(x.get(), x.transpose({1, 0}).get(), bad), "target"));
  }
  EXPECT_TRUE(invalid(linnet_tensor_destroy(stale), "tensor"));
  EXPECT_TRUE(invalid(linnet_tensor_copy(x.get(), nullptr), "result"));
}

TEST(Allocator, CallbacksGetBackWhatTheyGaveEvenAfterTheHandleIsGone) {
  const auto live = std::make_shared<std::map<void*, size_t>>();
  Allocator allocator = Allocator::custom(
      [live](size_t bytes, size_t alignment) {
        return live->emplace(std::aligned_alloc(alignment, bytes), bytes).first->first;
      },
      [live](void* memory, size_t bytes) {
        EXPECT_EQ(live->extract(memory).mapped(), bytes);
        std::free(memory);
      });
  Tensor sum = matrix() + Tensor::from({3}, {1, 2, 3}, allocator);
  ASSERT_EQ(live->size(), 1U);
  const linnet_memory_statistics statistics = allocator.statistics();
  EXPECT_EQ(statistics.bytes_in_use, live->begin()->second);
  EXPECT_EQ(statistics.allocations, statistics.frees + 1);
  allocator.reset();
  EXPECT_THAT((sum * sum).to_vector(), ElementsAre(4, 16, 36, 25, 49, 81));
  sum.reset();
  EXPECT_TRUE(live->empty());
  EXPECT_EQ(live.use_count(), 1);
}

TEST(Allocator, ACallbacksFailureIsAnError) {
  alignas(64) std::array<char, 256> memory{};
  char* next = nullptr;
  int returned = 0;
  const Allocator allocator =
      Allocator::custom([&](size_t, size_t) { return next; }, [&](void*, size_t) { ++returned; });
  EXPECT_TRUE(throws([&] { lines(2, allocator); }, kFull, "128 bytes"));
  next = &memory[16];
  EXPECT_TRUE(refuses("not aligned to 64", [&] { lines(2, allocator); }));
  EXPECT_EQ(returned, 1);
  EXPECT_EQ(allocator.statistics().failures, 2U);
}

TEST(Pool, IsUsableAfterExhaustionAndJoinsFreeBlocks) {
  Allocator pool = Allocator::pool(640);
  std::vector<Tensor> tensors(5);
  for (Tensor& tensor : tensors) tensor = lines(2, pool);
  EXPECT_TRUE(throws([&] { lines(2, pool); }, kFull, "pool of 640 bytes"));
  EXPECT_TRUE(throws([&] { tensors[0] + tensors[1]; }, kFull, "pool"));
  tensors[0].fill(3);
  EXPECT_THAT(tensors[0].to_vector(), Each(3));

  tensors[1].reset();
  tensors[3].reset();
  EXPECT_TRUE(throws([&] { lines(4, pool); }, kFull, "largest free block has 128"));
  tensors[2].reset();
  EXPECT_EQ(lines(6, pool).size(), 320U);

  const linnet_memory_statistics statistics = pool.statistics();
  EXPECT_EQ(statistics.capacity, 640U);
  EXPECT_EQ(statistics.bytes_in_use, 256U);
  EXPECT_EQ(statistics.largest_free_block, 384U);
  EXPECT_EQ(statistics.peak_bytes, 640U);
  EXPECT_EQ(statistics.allocations, 6U);
  EXPECT_EQ(statistics.frees, 4U);
  EXPECT_EQ(statistics.failures, 3U);
  pool.reset_peak();
  EXPECT_EQ(pool.statistics().peak_bytes, 256U);
}

TEST(Pool, StaysInsideTheCallersMemoryAndReleasesItLast) {
  alignas(64) std::array<char, 1024> memory{};
  int releases = 0;
  Allocator pool(detail::result_of<linnet_allocator*>(linnet_allocator_create_pool_over, &memory[1],
                                                      1000, &releases, count_release));
  EXPECT_EQ(pool.statistics().capacity, 896U);
  Tensor all = lines(14, pool);
  pool.reset();
  all.fill(1);
  EXPECT_EQ(all.info().data, &memory[128]);
  EXPECT_EQ(std::count(&memory[959], memory.end(), 1), 1);
  EXPECT_EQ(releases, 0);
  all.reset();
  EXPECT_EQ(releases, 1);
}

TEST(Pool, ArithmeticThatRunsOutAtAnyPointLeavesNothingBehind) {
  const Tensor ones = Tensor::zeros(LINNET_DTYPE_I8, {8, 8});
  ones.fill(1);
  size_t bytes = 256;
  for (linnet_status status = kFull; status == kFull; bytes += bytes / 8) {
    const Allocator pool = Allocator::pool(bytes);
    const Tensor a = Tensor::from({8}, std::vector<int8_t>(8, 2), pool);
    status = detail::shielded([&] { EXPECT_THAT(matmul(a, ones).to_vector(), Each(16)); });
    ASSERT_THAT(status, testing::AnyOf(LINNET_OK, kFull));
    ASSERT_EQ(pool.statistics().bytes_in_use, 128U);
  }
  EXPECT_GT(bytes, 1000U);
  EXPECT_LT(bytes, 1U << 20);
}

// Loads and runs a product with 16 kB of weights.
void run_model_in(const Allocator& allocator) {
  const std::string weights = test::tensor("w", test::kFloat, {64, 64}) +
                              test::bytes_field(9, test::bytes_of(std::vector<float>(4096, 2)));
  const std::string file =
      test::model(test::input("x", test::kFloat, {"n", 64}) + test::initializer(weights) +
                  test::node("MatMul", {"x", "w"}, {"y"}) + test::output("y"));
  ModelOptions options;
  options.threads = 1;
  options.allocator = allocator.get();
  Session session(Model::load_memory(file.data(), file.size(), options));
  const Tensor x = Tensor::from({10, 64}, std::vector<float>(640, 1));
  EXPECT_THAT(session.run({{"x", x}})[0].to_vector(), Each(128));
}

TEST(Pool, AModelThatRunsOutAtAnyPointLeavesNothingBehind) {
  size_t bytes = 256;
  for (linnet_status status = kFull; status == kFull; bytes += 1024) {
    const Allocator pool = Allocator::pool(bytes);
    status = detail::shielded([&] { run_model_in(pool); });
    ASSERT_THAT(status, testing::AnyOf(LINNET_OK, kFull)) << linnet_last_error_message();
    ASSERT_EQ(pool.statistics().bytes_in_use, 0U);
    ASSERT_LT(bytes, 64'000U);
  }
  EXPECT_GT(bytes, 16'384U);
}

TEST(Pool, ThreadsShareItAndArithmetic) {
  const Allocator pool = Allocator::pool(8 << 20);
  const auto work = [&](int seed) {
    std::mt19937 random(seed);
    std::array<Tensor, 8> held;
    for (int round = 0; round < 100; ++round) {
      Tensor& slot = held[random() % held.size()];
      if (slot) {
        EXPECT_THAT(slot.to_vector(), Each(seed * seed * slot.shape()[0]));
      }
      const auto size = static_cast<int64_t>(1 + random() % 48);
      const Tensor factor = Tensor::zeros(kF32, {size, size}, pool);
      factor.fill(seed);
      slot = matmul(factor, factor);
      if (round % 40 == 0) set_tensor_threads(seed % 3);
    }
  };
  std::vector<std::thread> threads;
  for (int seed = 1; seed <= 4; ++seed) threads.emplace_back(work, seed);
  for (std::thread& thread : threads) thread.join();
  set_tensor_threads(0);
  EXPECT_EQ(pool.statistics().largest_free_block, 8U << 20);
}

TEST(Statistics, LeaveOutWhatASessionOnlyReserves) {
  const Allocator of_heap = Allocator::counting();
  run_model_in(of_heap);
  EXPECT_THAT(of_heap.statistics().peak_bytes,
              testing::AllOf(testing::Gt(16'384U), testing::Lt(64'000U)));
  EXPECT_EQ(of_heap.statistics().bytes_in_use, 0U);
}

TEST(Statistics, CountAtEachLevel) {
  const Allocator pool = Allocator::pool(4096);
  const Allocator part = Allocator::counting(pool);
  const Allocator of_heap = Allocator::counting();
  reset_peak_memory();
  const uint64_t before = memory_statistics().bytes_in_use;
  {
    const std::array tensors = {lines(2, pool), lines(3, part), lines(5, of_heap), lines(7, {})};
    EXPECT_EQ(part.statistics().bytes_in_use, 3 * 64U);
    EXPECT_EQ(pool.statistics().bytes_in_use, 5 * 64U);
    EXPECT_EQ(of_heap.statistics().bytes_in_use, 5 * 64U);
  }
  EXPECT_EQ(memory_statistics().bytes_in_use, before);
  EXPECT_EQ(memory_statistics().peak_bytes, before + 17 * 64);
}

}  // namespace
}  // namespace linnet
