#include "matcher/doc/text_input.h"

#include "absl/strings/str_cat.h"
#include "matcher/doc/place_map.h"

namespace nodefit::doc {

bool TextInput::Want(size_t bytes) {
  while (text().size() < bytes && !ended_) ReadMore();
  return text().size() >= bytes;
}

void TextInput::Consume(size_t bytes) {
  place_ = PlaceAfter(place_, text().substr(0, bytes));
  start_ += bytes;
}

void TextInput::ReadMore() {
  // Waiting until half of the buffer is consumed moves each byte at most once on average.
  if (start_ >= buffer_.size() / 2) buffer_.erase(0, std::exchange(start_, 0));
  const absl::StatusOr<absl::string_view> bytes = read_();
  if (!bytes.ok()) {
    status_ = bytes.status();
  } else if (const absl::Status decoded = decoder_.Decode(*bytes, bytes->empty(), buffer_);
             !decoded.ok()) {
    status_ = absl::InvalidArgumentError(
        absl::StrCat("line ", PlaceAfter(place_, text()).line, " ", decoded.message()));
  }
  ended_ = !status_.ok() || bytes->empty();
}

}  // namespace nodefit::doc
