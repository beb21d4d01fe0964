#include "extender/io/http_server/receive_buffer.h"

#include <algorithm>
#include <utility>

namespace nodefit::http {
namespace {

Block NewBlock(size_t capacity) {
  return {std::make_unique_for_overwrite<char[]>(capacity), capacity};
}

}  // namespace

bool ReceiveBuffer::Charge(size_t total) {
  const size_t due = total > kKeptBytes ? total - kKeptBytes : 0;
  if (due <= charged_) {
    if (due != charged_) budget_ += std::exchange(charged_, due) - due;
    return true;
  }
  size_t left = budget_;
  do {
    if (left < due - charged_) return false;
  } while (!budget_.compare_exchange_weak(left, left - (due - charged_)));
  charged_ = due;
  return true;
}

Block ReceiveBuffer::MoveTo(Block block) {
  const absl::string_view held = bytes();
  std::copy(held.begin(), held.end(), block.data.get());
  start_ = 0;
  end_ = held.size();
  return std::exchange(block_, std::move(block));
}

bool ReceiveBuffer::MakeRoom(size_t expected) {
  constexpr size_t kFirstCapacity = size_t{16} << 10;
  // So that the next request of about the same size fits together with its headers.
  constexpr size_t kHeadroom = size_t{4} << 10;
  if (start_ == end_) start_ = end_ = 0;
  if (expected > std::max(kKeptBytes, block_.capacity) && expected <= spare_.capacity &&
      Charge(spare_.capacity)) {
    MoveTo(std::exchange(spare_, {}));
  }
  size_t capacity = block_.capacity;
  if (room_size() == 0) {
    capacity = std::max(kFirstCapacity, 2 * bytes().size());
    if (expected != 0)
      capacity = std::min(std::max(capacity, kKeptBytes), expected + kHeadroom + expected / 16);
  }
  if (!Charge(capacity + elsewhere_)) return false;
  if (room_size() == 0) MoveTo(NewBlock(capacity));
  return true;
}

void ReceiveBuffer::Shrink() {
  elsewhere_ = 0;
  if (block_.capacity > kKeptBytes) {
    Block large = MoveTo(NewBlock(bytes().size()));
    if (large.capacity <= kMaxSpareBytes) spare_ = std::move(large);
  }
  Charge(block_.capacity);
}

}  // namespace nodefit::http
