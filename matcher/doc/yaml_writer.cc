// The part of writer.h that writes YAML.

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "matcher/doc/writer.h"
#include "yaml-cpp/emitter.h"

namespace nodefit::doc {
namespace {

// yaml-cpp quotes what would break the syntax, but not text that looks like a number or a boolean.
bool ReadsAsText(const std::string& text) {
  return !text.empty() && absl::ascii_isalpha(text[0]) && !ParseYamlBool(text) &&
         !absl::EqualsIgnoreCase(text, "null") &&
         std::all_of(text.begin(), text.end(), absl::ascii_isprint);
}

class YamlWriter : public Writer {
 public:
  explicit YamlWriter(std::ostream& out) : out_(out), emitter_(out) {}
  ~YamlWriter() override { out_ << "\n"; }

  void BeginMap() override { emitter_ << YAML::BeginMap; }
  void EndMap() override { emitter_ << YAML::EndMap; }
  void BeginList() override { emitter_ << YAML::BeginSeq; }
  void EndList() override { emitter_ << YAML::EndSeq; }
  void Key(const std::string& name) override { WriteText(name); }

  void Write(const Value& value) override {
    const bool is_empty = value.items().empty() && value.members().empty();
    if (is_empty && (value.is_map() || value.is_list())) emitter_ << YAML::Flow;
    if (value.is_map()) {
      BeginMap();
      WriteMembers(value);
      EndMap();
    } else if (value.is_list()) {
      BeginList();
      for (const Value& item : value.items()) Write(item);
      EndList();
    } else if (value.is_null()) {
      emitter_ << YAML::Null;
    } else if (value.kind() == Value::Kind::kString) {
      WriteText(value.text());
    } else {
      emitter_ << value.text();
    }
  }

 private:
  void WriteText(const std::string& text) {
    if (!ReadsAsText(text)) emitter_ << YAML::DoubleQuoted;
    emitter_ << text;
  }

  std::ostream& out_;
  YAML::Emitter emitter_;
};

}  // namespace

std::unique_ptr<Writer> Writer::Yaml(std::ostream& out) {
  return std::make_unique<YamlWriter>(out);
}

}  // namespace nodefit::doc
