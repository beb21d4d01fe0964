#include "matcher/doc/block_yaml.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "matcher/doc/json.h"
#include "matcher/doc/json_scan.h"
#include "matcher/doc/yaml.h"

namespace nodefit::doc {
namespace {

bool IsYamlNull(absl::string_view text) {
  return text == "~" || text == "null" || text == "Null" || text == "NULL";
}

bool IsJsonInteger(absl::string_view text) {
  absl::ConsumePrefix(&text, "-");
  return !text.empty() && (text[0] != '0' || text.size() == 1) &&
         std::all_of(text.begin(), text.end(), absl::ascii_isdigit);
}

bool IsQuote(char byte) { return byte == '"' || byte == '\''; }

// The length of the unquoted scalar that `line` starts with. It ends at a colon that makes it a
// key, or with the line. It is 0 if a comment follows, or if the first character may mean
// something.
size_t UnquotedLength(absl::string_view line) {
  const bool starts_well = absl::ascii_isalnum(line[0]) || absl::StrContains("_./$(~=+", line[0]) ||
                           (line[0] == '-' && line.size() > 1 && line[1] != ' ');
  if (!starts_well) return 0;
  for (size_t at = 1; at < line.size(); ++at) {
    if (line[at] == ':' && (at + 1 == line.size() || line[at + 1] == ' ')) return at;
    if (line[at] == '#' && line[at - 1] == ' ') return 0;
  }
  return line.size();
}

// The length of the quoted scalar that `line` starts with, or 0 if it goes on in the next line or
// has an escape that may mean something else in JSON.
size_t QuotedLength(absl::string_view line) {
  const char quote = line[0];
  for (size_t at = 1; at < line.size(); ++at) {
    const char next = at + 1 < line.size() ? line[at + 1] : '\n';
    if (line[at] == quote) {
      if (quote == '"' || next != quote) return at + 1;
      ++at;
    } else if (line[at] == '\\' && quote == '"') {
      if (!absl::StrContains("\"\\nrt", next)) return 0;
      ++at;
    }
  }
  return 0;
}

// The length of the key that `line` starts with, without its colon; or 0.
size_t KeyLength(absl::string_view line) {
  const size_t length = IsQuote(line[0]) ? QuotedLength(line) : UnquotedLength(line);
  const absl::string_view rest = line.substr(length);
  return rest == ":" || absl::StartsWith(rest, ": ") ? length : 0;
}

// Descends recursively, a line at a time. Each method that translates a value starts at `line_`,
// and leaves the first line after the value there. It returns false to give up.
class BlockTranslator {
 public:
  BlockTranslator(absl::string_view yaml, std::string& json) : rest_(yaml), json_(json) {}

  bool Document() { return NextLine() && indent_ != kEnd && Collection(0) && indent_ == kEnd; }

 private:
  static constexpr ptrdiff_t kEnd = -1;

  // Moves to the next line that is not empty. Gives up at tabs and other control characters.
  bool NextLine() {
    for (empty_lines_ = 0; !rest_.empty(); ++empty_lines_) {
      const char* stop = FindStringStop(rest_.begin(), rest_.end());
      while (stop != rest_.end() && static_cast<uint8_t>(*stop) >= ' ') {
        stop = FindStringStop(stop + 1, rest_.end());
      }
      line_ = rest_.substr(0, stop - rest_.begin());
      rest_.remove_prefix(line_.size());
      if (!rest_.empty() && !absl::ConsumePrefix(&rest_, "\n") &&
          !absl::ConsumePrefix(&rest_, "\r\n")) {
        return false;
      }
      if (line_.empty()) continue;
      indent_ = 0;
      Skip(0);
      return !line_.empty();
    }
    indent_ = kEnd;
    return true;
  }

  // Drops that many bytes of the line, and the spaces after them.
  void Skip(size_t bytes) {
    while (bytes < line_.size() && line_[bytes] == ' ') ++bytes;
    line_.remove_prefix(bytes);
    indent_ += static_cast<ptrdiff_t>(bytes);
  }

  bool AtDash() const { return absl::StartsWith(line_, "- "); }

  bool Collection(int depth) {
    if (depth >= kMaxDepth / 2) return false;
    const ptrdiff_t indent = indent_;
    const bool is_list = AtDash();
    json_ += is_list ? '[' : '{';
    do {
      if (!(is_list ? Item(depth) : Member(depth))) return false;
      json_ += ',';
    } while (indent_ == indent && AtDash() == is_list);
    json_.back() = is_list ? ']' : '}';
    return indent_ <= indent;
  }

  bool Item(int depth) {
    const ptrdiff_t indent = indent_;
    Skip(1);
    if (line_.empty()) return false;
    return AtDash() || KeyLength(line_) != 0 ? Collection(depth + 1) : Scalar(indent);
  }

  bool Member(int depth) {
    constexpr size_t kLongestKey = 1000;  // YAML's limit is 1,024.
    const ptrdiff_t indent = indent_;
    const absl::string_view key = line_.substr(0, KeyLength(line_));
    if (key.empty() || key.size() > kLongestKey || key.back() == ' ' || IsYamlNull(key) ||
        key == "\"<<\"" || key == "'<<'" || absl::StartsWith(key, "---") ||
        absl::StartsWith(key, "...")) {
      return false;
    }
    IsQuote(key[0]) ? AppendQuoted(key) : AppendText(key);
    json_ += ':';
    Skip(key.size() + 1);
    if (!line_.empty()) return Scalar(indent);
    if (!NextLine()) return false;
    // A list may stand at the indentation of its key.
    if (indent_ > indent || (indent_ == indent && AtDash())) return Collection(depth + 1);
    json_ += "null";
    return true;
  }

  // `parent` is the indentation of the scalar's key or dash.
  bool Scalar(ptrdiff_t parent) {
    if (line_ == "|" || line_ == "|-") return Literal(parent);
    if (line_ == "{}" || line_ == "[]") {
      json_.append(line_.data(), line_.size());
    } else if (!IsQuote(line_[0])) {
      return Unquoted(parent);
    } else if (QuotedLength(line_) == line_.size()) {
      AppendQuoted(line_);
    } else {
      return false;
    }
    return NextLine();
  }

  bool Literal(ptrdiff_t parent) {
    const bool keeps_last_newline = line_ == "|";
    if (!NextLine() || indent_ <= parent || empty_lines_ != 0) return false;
    text_.clear();
    for (const ptrdiff_t margin = indent_; indent_ >= margin;) {
      text_.append(empty_lines_, '\n').append(indent_ - margin, ' ');
      text_.append(line_.data(), line_.size()) += '\n';
      if (!NextLine()) return false;
    }
    if (!keeps_last_newline) text_.pop_back();
    AppendText(text_);
    return true;
  }

  // Lines that are indented further continue the scalar, each after one space.
  bool Unquoted(ptrdiff_t parent) {
    text_.clear();
    do {
      if (UnquotedLength(line_) != line_.size() || line_.back() == ' ') return false;
      if (!text_.empty()) {
        if (empty_lines_ != 0) return false;
        text_ += ' ';
      }
      text_.append(line_.data(), line_.size());
      if (!NextLine()) return false;
    } while (indent_ > parent);

    if (IsYamlNull(text_)) {
      json_ += "null";
    } else if (KindOfUnquoted(text_) == Value::Kind::kString) {
      AppendText(text_);
    } else if (text_ == "true" || text_ == "false" || (IsJsonInteger(text_) && text_.size() < 20)) {
      json_ += text_;
    } else {
      return false;
    }
    return true;
  }

  void AppendText(absl::string_view text) {
    if (FindStringStop(text.begin(), text.end()) != text.end()) {
      AppendJsonString(text, json_);
      return;
    }
    json_ += '"';
    json_.append(text.data(), text.size()) += '"';
  }

  void AppendQuoted(absl::string_view quoted) {
    if (quoted[0] == '"') {
      json_.append(quoted.data(), quoted.size());
    } else {
      AppendText(absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{"''", "'"}}));
    }
  }

  absl::string_view rest_;   // The lines after this one.
  absl::string_view line_;   // What is left of this line.
  ptrdiff_t indent_ = kEnd;  // The column at which `line_` starts, from 0.
  size_t empty_lines_ = 0;   // Those just before this line.
  std::string text_;
  std::string& json_;
};

}  // namespace

bool BlockYamlToJson(absl::string_view yaml, std::string& json) {
  json.clear();
  return BlockTranslator(yaml, json).Document();
}

}  // namespace nodefit::doc
