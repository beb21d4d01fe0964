#include "extender/http/receive_buffer.h"

#include <algorithm>
#include <utility>

namespace nodefit::http {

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

void ReceiveBuffer::Reallocate(size_t capacity) {
  const absl::string_view held = bytes();
  std::unique_ptr<char[]> data = std::make_unique_for_overwrite<char[]>(capacity);
  std::copy(held.begin(), held.end(), data.get());
  data_ = std::move(data);
  capacity_ = capacity;
  start_ = 0;
  end_ = held.size();
}

bool ReceiveBuffer::MakeRoom(size_t expected) {
  constexpr size_t kFirstCapacity = size_t{16} << 10;
  // So that the next request of the same size fits together with its headers.
  constexpr size_t kHeadroom = size_t{4} << 10;
  if (start_ == end_) start_ = end_ = 0;
  size_t capacity = capacity_;
  if (room_size() == 0) {
    capacity = std::max(kFirstCapacity, 2 * bytes().size());
    if (expected != 0) capacity = std::min(std::max(capacity, kKeptBytes), expected + kHeadroom);
  }
  if (!Charge(capacity + elsewhere_)) return false;
  if (room_size() == 0) Reallocate(capacity);
  return true;
}

void ReceiveBuffer::Shrink() {
  elsewhere_ = 0;
  if (capacity_ > kKeptBytes) Reallocate(bytes().size());
  Charge(capacity_);
}

}  // namespace nodefit::http
