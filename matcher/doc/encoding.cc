// RapidJSON recognises and decodes the encodings.

#include "matcher/doc/encoding.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/base/text.h"
#include "matcher/doc/string_sink.h"
#include "rapidjson/encodedstream.h"
#include "rapidjson/encodings.h"

namespace nodefit::doc {
namespace {

// A file's bytes as a RapidJSON stream. Past the end it gives zeros and goes on counting, so that
// the end can be told from a zero in the file.
class ByteSource {
 public:
  using Ch = char;

  explicit ByteSource(absl::string_view bytes)
      : bytes_(bytes), start_{At(0), At(1), At(0), At(1)} {}

  char Take() { return At(taken_++); }
  size_t Tell() const { return taken_; }
  // What RapidJSON tells the encoding by. It expects two ASCII characters, as in JSON, but YAML
  // promises only one, so it is shown the first twice.
  const char* Peek4() const { return bytes_.size() < 2 ? nullptr : start_.data(); }

 private:
  char At(size_t offset) const { return offset < bytes_.size() ? bytes_[offset] : '\0'; }

  absl::string_view bytes_;
  std::array<char, 4> start_;
  size_t taken_ = 0;
};

using UnicodeSource = rapidjson::AutoUTFInputStream<unsigned, ByteSource>;

// `before` is the text that precedes the fault.
absl::Status NotText(absl::string_view before, absl::string_view fault) {
  return absl::InvalidArgumentError(absl::StrCat("line ",
                                                 1 + std::count(before.begin(), before.end(), '\n'),
                                                 " ", fault, "; save the file as UTF-8"));
}

absl::StatusOr<std::string> TranscodeUtf16(UnicodeSource& source, size_t byte_count) {
  using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
  std::string text;
  StringSink sink(text);
  bool valid = true;
  while (valid && source.Peek() != 0) valid = Transcoder::Transcode(source, sink);
  // The source reads one unit of two bytes ahead.
  if (valid && source.Tell() == byte_count + 2) return text;
  return NotText(text, "is not UTF-16 text, or is cut short");
}

// Cluster files reach gigabytes, so UTF-8 is checked where it lies and never copied.
absl::StatusOr<std::string> CheckedUtf8(std::string bytes) {
  if (absl::StartsWith(bytes, "\xEF\xBB\xBF")) bytes.erase(0, 3);
  const absl::string_view text = bytes;
  for (size_t at = 0; at < text.size();) {
    if (static_cast<int8_t>(text[at]) > 0) {
      ++at;
      continue;
    }
    const size_t length = text[at] == 0 ? 0 : Utf8Length(text.substr(at));
    if (length == 0) {
      return NotText(text.substr(0, at),
                     absl::StrCat("holds the byte ", Printable(text.substr(at, 1)),
                                  ", which is not UTF-8 text"));
    }
    at += length;
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::string> DecodeText(std::string bytes) {
  ByteSource file(bytes);
  UnicodeSource source(file);
  if (source.GetType() == rapidjson::kUTF8) return CheckedUtf8(std::move(bytes));
  absl::StatusOr<std::string> text = TranscodeUtf16(source, bytes.size());
  // A converter may have carried UTF-8's byte-order mark over, behind that of UTF-16.
  return text.ok() ? CheckedUtf8(*std::move(text)) : text;
}

}  // namespace nodefit::doc
