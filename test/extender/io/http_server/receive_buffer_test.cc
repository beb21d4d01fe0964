#include "extender/io/http_server/receive_buffer.h"

#include <algorithm>
#include <string>

#include "gmock/gmock.h"

namespace nodefit::http {
namespace {

// Returns false if the budget does not allow it.
bool ReceiveInto(ReceiveBuffer& buffer, const std::string& request) {
  while (buffer.bytes().size() < request.size()) {
    // The first bytes arrive before the size is known.
    const size_t held = buffer.bytes().size();
    if (!buffer.MakeRoom(held == 0 ? 0 : request.size())) return false;
    const size_t count = std::min(buffer.room_size(), request.size() - buffer.bytes().size());
    buffer.Commit(request.copy(buffer.room(), count, held));
  }
  return true;
}

TEST(ReceiveBuffer, ALargeRequestReusesTheLastOnesMemoryWithinTheBudget) {
  constexpr size_t kAll = 8 * ReceiveBuffer::kKeptBytes;
  MemoryBudget budget = kAll;
  Block spare;
  ReceiveBuffer first(budget, spare);
  ASSERT_TRUE(ReceiveInto(first, std::string(kAll / 2, 'a')));
  const char* const memory = first.bytes().data();
  first.Consume(kAll / 2);
  first.Shrink();
  EXPECT_EQ(budget, kAll);

  const std::string request = "head" + std::string(kAll / 4, 'b');
  ReceiveBuffer second(budget, spare);
  ASSERT_TRUE(ReceiveInto(second, request));
  EXPECT_EQ(static_cast<const void*>(second.bytes().data()), memory);
  EXPECT_TRUE(second.bytes() == request);
  EXPECT_FALSE(ReceiveInto(first, std::string(kAll, 'c')));
}

}  // namespace
}  // namespace nodefit::http
