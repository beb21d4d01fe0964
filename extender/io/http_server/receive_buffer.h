#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "absl/strings/string_view.h"

namespace nodefit::http {

// Bytes that connections may still take. Thread-safe.
using MemoryBudget = std::atomic<size_t>;

struct Block {
  std::unique_ptr<char[]> data;  // Not a vector, which would clear what is about to be written.
  size_t capacity = 0;
};

// One connection's input. It grows as bytes arrive, not as a header promises them, and what it
// holds beyond kKeptBytes is charged to a budget. Thread-compatible.
class ReceiveBuffer {
 public:
  static constexpr size_t kKeptBytes = size_t{1} << 20;
  static constexpr size_t kMaxSpareBytes = size_t{64} << 20;

  // A large request's memory is left in `spare`, and the next one starts with it. Touching new
  // memory takes longer than receiving into it.
  ReceiveBuffer(MemoryBudget& budget, Block& spare) : budget_(budget), spare_(spare) {}
  ReceiveBuffer(const ReceiveBuffer&) = delete;
  ReceiveBuffer& operator=(const ReceiveBuffer&) = delete;
  ~ReceiveBuffer() { budget_ += charged_; }

  // Received and not yet consumed. Valid until MakeRoom() or Shrink().
  absl::string_view bytes() const { return {block_.data.get() + start_, end_ - start_}; }
  void Consume(size_t count) { start_ += count; }

  // Makes room() not empty. `expected` is the size that bytes() will reach, or 0 if that
  // is not known. Returns false if the budget does not allow it.
  bool MakeRoom(size_t expected);
  char* room() { return block_.data.get() + end_; }
  size_t room_size() const { return block_.capacity - end_; }
  void Commit(size_t count) { end_ += count; }

  // Has the next MakeRoom() also charge for that many bytes of the request that are kept outside.
  void HoldElsewhere(size_t count) { elsewhere_ = count; }
  // Gives back what a large request took.
  void Shrink();

 private:
  bool Charge(size_t total);
  // Moves the bytes to `block`, and returns the one that held them.
  Block MoveTo(Block block);

  MemoryBudget& budget_;
  Block& spare_;
  Block block_;
  size_t start_ = 0;
  size_t end_ = 0;
  size_t elsewhere_ = 0;
  size_t charged_ = 0;
};

}  // namespace nodefit::http
