// The parts of json.h and writer.h that write JSON.

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"
#include "matcher/doc/string_sink.h"
#include "matcher/doc/writer.h"
#include "rapidjson/prettywriter.h"
#include "rapidjson/writer.h"

namespace nodefit::doc {
namespace {

// RapidJSON either copies broken UTF-8 or gives up at it, and neither leaves valid JSON.
std::string WithValidUtf8(absl::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t length = Utf8Length(text);
    absl::StrAppend(&valid, length == 0 ? "\xEF\xBF\xBD" : text.substr(0, length));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

template <typename Sink>
void WriteString(const std::string& text, Sink& writer) {
  if (std::all_of(text.begin(), text.end(), absl::ascii_isascii)) {
    writer.String(text.data(), text.size());
  } else {
    const std::string valid = WithValidUtf8(text);
    writer.String(valid.data(), valid.size());
  }
}

// YAML spells numbers in ways that JSON does not allow. Gives nothing for a number that JSON
// cannot express at all, such as infinity.
std::optional<std::string> JsonNumber(const Value& value) {
  const std::string& text = value.text();
  if (size_t end = 0; SkipJsonAt(text, end).ok() && end == text.size()) return text;
  if (const std::optional<int64_t> integer = value.AsInteger()) return absl::StrCat(*integer);
  if (double real = 0; absl::SimpleAtod(text, &real) && std::isfinite(real)) {
    return absl::StrFormat("%.15g", real);
  }
  return std::nullopt;
}

template <typename Sink>
void WriteValue(const Value& value, Sink& writer) {
  switch (value.kind()) {
    case Value::Kind::kNull:
      writer.Null();
      break;
    case Value::Kind::kBool:
      writer.Bool(value.AsBool().value_or(false));
      break;
    case Value::Kind::kNumber:
      if (const std::optional<std::string> number = JsonNumber(value)) {
        writer.RawValue(number->data(), number->size(), rapidjson::kNumberType);
      } else {
        WriteString(value.text(), writer);
      }
      break;
    case Value::Kind::kString:
      WriteString(value.text(), writer);
      break;
    case Value::Kind::kList:
      writer.StartArray();
      for (const Value& item : value.items()) WriteValue(item, writer);
      writer.EndArray();
      break;
    case Value::Kind::kMap:
      writer.StartObject();
      for (const Value& member : value.members()) {
        WriteString(member.key(), writer);
        WriteValue(member, writer);
      }
      writer.EndObject();
      break;
  }
}

class JsonWriter : public Writer {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out), sink_(pending_), writer_(sink_) {
    writer_.SetIndent(' ', 2);
  }
  ~JsonWriter() override { out_ << pending_ << "\n"; }

  void BeginMap() override { writer_.StartObject(); }
  void EndMap() override { writer_.EndObject(); }
  void BeginList() override { writer_.StartArray(); }
  void EndList() override { writer_.EndArray(); }
  void Key(const std::string& name) override { WriteString(name, writer_); }
  void Write(const Value& value) override {
    WriteValue(value, writer_);
    out_ << pending_;
    pending_.clear();
  }

 private:
  std::ostream& out_;
  std::string pending_;  // A stream would take each byte in a call of its own.
  StringSink sink_;
  rapidjson::PrettyWriter<StringSink> writer_;
};

}  // namespace

// The filter and prioritize replies quote thousands of node names straight into one buffer.
// RapidJSON's writer goes byte by byte, whereas this copies each run of plain bytes at once.
void AppendJsonString(absl::string_view text, std::string& out) {
  out += '"';
  size_t copied = 0;
  for (size_t at = 0; at < text.size();) {
    const auto byte = static_cast<uint8_t>(text[at]);
    const size_t length = byte < 0x80 ? 1 : Utf8Length(text.substr(at));
    if (length != 0 && byte >= 0x20 && byte != '"' && byte != '\\') {
      at += length;
      continue;
    }
    out.append(text.data() + copied, at - copied);
    copied = ++at;
    if (length == 0) {
      out += "\\ufffd";
    } else if (byte < 0x20) {
      absl::StrAppend(&out, "\\u", absl::Hex(byte, absl::kZeroPad4));
    } else {
      out += {'\\', static_cast<char>(byte)};
    }
  }
  out.append(text.data() + copied, text.size() - copied);
  out += '"';
}

std::unique_ptr<Writer> Writer::Json(std::ostream& out) {
  return std::make_unique<JsonWriter>(out);
}

std::string ToJson(const Value& value) {
  std::string out;
  StringSink sink(out);
  rapidjson::Writer<StringSink> writer(sink);
  WriteValue(value, writer);
  return out;
}

std::string ToPrettyJson(const Value& value) {
  std::string out;
  StringSink sink(out);
  rapidjson::PrettyWriter<StringSink> writer(sink);
  writer.SetIndent(' ', 2);
  WriteValue(value, writer);
  out += '\n';
  return out;
}

}  // namespace nodefit::doc
