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
#include "matcher/doc/bytes16.h"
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

constexpr absl::string_view kUtf8Mark = "\xEF\xBB\xBF";

absl::Status NotText(absl::string_view fault) {
  return absl::InvalidArgumentError(absl::StrCat(fault, "; save the file as UTF-8"));
}

// `rest` is the text from the fault on.
absl::Status NotUtf8(absl::string_view rest) {
  return NotText(
      absl::StrCat("holds the byte ", Printable(rest.substr(0, 1)), ", which is not UTF-8 text"));
}

// `before` is the text that precedes the fault.
absl::Status WithLine(absl::string_view before, const absl::Status& fault) {
  return absl::InvalidArgumentError(absl::StrCat(
      "line ", 1 + std::count(before.begin(), before.end(), '\n'), " ", fault.message()));
}

absl::Status TranscodeUtf16(absl::string_view bytes, std::string& text) {
  using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;
  ByteSource file(bytes);
  UnicodeSource source(file);
  StringSink sink(text);
  bool valid = true;
  while (valid && source.Peek() != 0) valid = Transcoder::Transcode(source, sink);
  // The source reads one unit of two bytes ahead.
  if (valid && source.Tell() == bytes.size() + 2) return absl::OkStatus();
  return NotText("is not UTF-16 text, or is cut short");
}

rapidjson::UTFType EncodingOf(absl::string_view bytes) {
  ByteSource file(bytes);
  return UnicodeSource(file).GetType();
}

// How many bytes at the start are whole UTF-8 characters other than NUL.
size_t ValidUtf8Length(absl::string_view text) {
  size_t at = 0;
  while (at < text.size()) {
    if (Bytes16::kIsVector && text.size() - at >= 16 &&
        Bytes16::Load(text.data() + at).Below(1).Mask() == 0) {
      at += 16;
    } else if (static_cast<int8_t>(text[at]) > 0) {
      ++at;
    } else if (const size_t length = text[at] == 0 ? 0 : Utf8Length(text.substr(at)); length != 0) {
      at += length;
    } else {
      break;
    }
  }
  return at;
}

}  // namespace

absl::StatusOr<std::string> DecodeText(std::string bytes) {
  if (EncodingOf(bytes) != rapidjson::kUTF8) {
    std::string text;
    if (const absl::Status fault = TranscodeUtf16(bytes, text); !fault.ok()) {
      return WithLine(text, fault);
    }
    bytes = std::move(text);
  }
  // A converter may have carried UTF-8's byte-order mark over, behind that of UTF-16.
  if (absl::StartsWith(bytes, kUtf8Mark)) bytes.erase(0, kUtf8Mark.size());
  const absl::string_view text = bytes;
  const size_t valid = ValidUtf8Length(text);
  if (valid != text.size()) return WithLine(text.substr(0, valid), NotUtf8(text.substr(valid)));
  return bytes;
}

absl::Status TextDecoder::Decode(absl::string_view piece, bool is_last, std::string& text) {
  pending_.append(piece.data(), piece.size());
  if (encoding_ == Encoding::kUnknown) {
    if (pending_.size() < 2 && !is_last) return absl::OkStatus();
    const rapidjson::UTFType type = EncodingOf(pending_);
    encoding_ = type == rapidjson::kUTF16LE   ? Encoding::kUtf16Little
                : type == rapidjson::kUTF16BE ? Encoding::kUtf16Big
                                              : Encoding::kUtf8;
    if (absl::StartsWith(pending_, "\xFF\xFE") || absl::StartsWith(pending_, "\xFE\xFF")) {
      pending_.erase(0, 2);
    }
  }
  const size_t start = text.size();
  absl::Status status =
      encoding_ == Encoding::kUtf8 ? DecodeUtf8(is_last, text) : DecodeUtf16(is_last, text);
  if (text.size() > start && !std::exchange(has_text_, true) &&
      absl::StartsWith(absl::string_view(text).substr(start), kUtf8Mark)) {
    text.erase(start, kUtf8Mark.size());
  }
  return status;
}

absl::Status TextDecoder::DecodeUtf8(bool is_last, std::string& text) {
  constexpr size_t kLongestCharacter = 4;
  const size_t valid = ValidUtf8Length(pending_);
  text.append(pending_, 0, valid);
  pending_.erase(0, valid);
  const bool may_go_on = !is_last && pending_.size() < kLongestCharacter;
  return pending_.empty() || may_go_on ? absl::OkStatus() : NotUtf8(pending_);
}

absl::Status TextDecoder::DecodeUtf16(bool is_last, std::string& text) {
  const bool little = encoding_ == Encoding::kUtf16Little;
  size_t whole = pending_.size();
  if (!is_last) {
    whole -= whole % 2;
    // The first of a pair of surrogates waits for the second.
    if (whole != 0 && (pending_[whole - (little ? 1 : 2)] & 0xFC) == 0xD8) whole -= 2;
  }
  const std::string marked = (little ? "\xFF\xFE" : "\xFE\xFF") + pending_.substr(0, whole);
  pending_.erase(0, whole);
  return TranscodeUtf16(marked, text);
}

}  // namespace nodefit::doc
