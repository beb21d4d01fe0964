#include "matcher/features/instance_numbers.h"

#include <atomic>
#include <limits>

#include "absl/hash/hash.h"

namespace nodefit::matcher {
namespace {

// Past either bound the table starts afresh, and a device may then have two numbers.
constexpr size_t kMaxNumberedBytes = size_t{1} << 20;
constexpr size_t kMaxInstanceHashes = 14'000;

// One counter for the process, because a node may have features from several pools.
uint32_t NextInstanceNumber() {
  static std::atomic<uint64_t> last = 0;
  const uint64_t number = ++last;
  return number <= std::numeric_limits<uint32_t>::max() ? static_cast<uint32_t>(number) : 0;
}

void AppendWithSize(absl::string_view part, std::string& text) {
  const auto size = static_cast<uint32_t>(part.size());
  text.append(reinterpret_cast<const char*>(&size), sizeof(size)).append(part.data(), size);
}

}  // namespace

uint32_t InstanceNumbers::Of(const Feature::Elements& instance) {
  text_.clear();
  for (size_t i = 0; i < instance.size(); ++i) {
    AppendWithSize(instance.name(i), text_);
    AppendWithSize(instance.value(i), text_);
  }
  if (const auto found = number_of_text_.find(text_); found != number_of_text_.end()) {
    return found->second;
  }
  if (hashes_seen_.size() == kMaxInstanceHashes) hashes_seen_.clear();
  if (hashes_seen_.insert(absl::Hash<std::string>()(text_)).second) return 0;
  text_bytes_ += text_.size() + sizeof(std::string);
  if (text_bytes_ > kMaxNumberedBytes) {
    number_of_text_.clear();
    text_bytes_ = 0;
  }
  return number_of_text_[text_] = NextInstanceNumber();
}

}  // namespace nodefit::matcher
