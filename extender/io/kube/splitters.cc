#include "extender/io/kube/splitters.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::kube {
namespace {

absl::Status CheckObjectSize(const std::string& bytes) {
  if (bytes.size() <= kMaxObjectBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("an object is larger than the limit of ", kMaxObjectBytes >> 20, " MiB"));
}

}  // namespace

absl::Status ListSplitter::Feed(absl::string_view piece) {
  while (!piece.empty()) {
    if (in_item_) {
      NODEFIT_RETURN_IF_ERROR(FeedItem(piece));
    } else {
      FeedEnvelope(piece);
    }
  }
  return CheckObjectSize(envelope_);
}

void ListSplitter::FeedEnvelope(absl::string_view& piece) {
  for (; !piece.empty(); piece.remove_prefix(1)) {
    const char byte = piece[0];
    if (escaped_) {
      escaped_ = false;
    } else if (byte == '"') {
      in_string_ = !in_string_;
    } else if (in_string_) {
      escaped_ = byte == '\\';
    } else if (byte == '{' && open_ == "{[") {
      envelope_ += '0';
      in_item_ = true;
      scanner_ = {};
      return;
    } else if (byte == '{' || byte == '[') {
      open_ += byte;
    } else if ((byte == '}' || byte == ']') && !open_.empty()) {
      open_.pop_back();
    }
    envelope_ += byte;
  }
}

absl::Status ListSplitter::FeedItem(absl::string_view& piece) {
  // An item that lies within one piece is passed on without a copy. One that spans pieces is
  // gathered in small steps, so that little of what follows it is copied along.
  constexpr size_t kCopyStep = size_t{16} << 10;
  const size_t held = item_.size();
  const absl::string_view next = held == 0 ? piece : piece.substr(0, kCopyStep);
  if (held != 0) item_.append(next.data(), next.size());
  const absl::string_view text = held == 0 ? next : item_;
  const size_t length = scanner_.Scan(text);
  if (length == doc::BracketScanner::kUnfinished) {
    if (held == 0) item_.assign(next.data(), next.size());
    piece.remove_prefix(next.size());
    return CheckObjectSize(item_);
  }
  absl::Status status = sink_(text.substr(0, length));
  piece.remove_prefix(length - held);
  item_.clear();
  in_item_ = false;
  return status;
}

absl::StatusOr<doc::Value> ListSplitter::Finish() const {
  const absl::StatusOr<doc::Value> list = doc::ParseJson(envelope_, {.omit = {"items"}});
  if (list.ok() && (*list)["metadata"].is_map()) return (*list)["metadata"];
  return absl::UnavailableError("the reply is not a whole list");
}

absl::Status LineSplitter::Feed(absl::string_view piece) {
  for (size_t end = 0; (end = piece.find('\n')) != absl::string_view::npos;) {
    absl::string_view line = piece.substr(0, end);
    if (!line_.empty()) line = line_.append(line.data(), line.size());
    if (!absl::StripAsciiWhitespace(line).empty()) {
      NODEFIT_RETURN_IF_ERROR(sink_(line));
    }
    line_.clear();
    piece.remove_prefix(end + 1);
  }
  line_.append(piece.data(), piece.size());
  return CheckObjectSize(line_);
}

}  // namespace nodefit::kube
