// The streaming readers, held against those that take a whole file.

#include "matcher/doc/object_stream.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "matcher/base/text.h"
#include "matcher/doc/block_yaml.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/encoding.h"
#include "matcher/doc/json.h"
#include "matcher/doc/packed_value.h"
#include "matcher/doc/yaml.h"
#include "test/support/fixtures.h"
#include "test/support/random_json.h"

namespace nodefit::doc {
namespace {

// All that a Value holds. The YAML parser puts a missing value at whatever follows it, so the
// places of nulls are left out.
std::string Spelled(const Value& value, bool places = true) {
  std::string out = absl::StrCat(value.KindName(), Quoted(value.text()), value.text());
  if (places && !value.is_null()) out += Locate("@", value.place());
  for (const Value& child : value.is_map() ? value.members() : value.items()) {
    absl::StrAppend(&out, "(", child.key(), places ? Locate("@", child.key_place()) : "", "=",
                    Spelled(child, places), ")");
  }
  return out;
}

std::string SpelledDocument(const Value& document, std::vector<Value> items = {}) {
  const std::vector<Value>& own = (document.is_list() ? document : document["items"]).items();
  items.insert(items.end(), own.begin(), own.end());
  std::string out = document.is_list() ? "list" : document.text();
  for (const Value& member : document.members()) {
    if (member.key() != "items") absl::StrAppend(&out, member.key(), Spelled(member));
  }
  for (const Value& item : items) absl::StrAppend(&out, "\n- ", Spelled(item));
  return out;
}

struct RecordingHandler : ObjectHandler {
  Value Take(StreamedObject& object) {
    Value tree = test::Must(object.TakeTree());
    if (object.json.empty()) return tree;
    ++as_json;
    EXPECT_EQ(Spelled(test::Must(ParseJson(object.json)), false), Spelled(tree, false));
    return tree;
  }
  void BeginItems(const Value& /*head*/) override { items.clear(); }
  void OnItem(StreamedObject item) override { items.push_back(Take(item)); }
  void OnDocument(StreamedObject document) override {
    documents.push_back(SpelledDocument(Take(document), std::exchange(items, {})));
  }

  std::vector<Value> items;
  std::vector<std::string> documents;
  size_t as_json = 0;
};

ByteReader InPieces(absl::string_view& rest, size_t size) {
  return [&rest, size] {
    const absl::string_view piece = rest.substr(0, size);
    rest.remove_prefix(piece.size());
    return piece;
  };
}

// Writes YAML that is mostly as kubectl prints it, with a little of everything else.
class RandomYaml {
 public:
  explicit RandomYaml(test::RandomJson& random) : random_(random) {}

  std::string Map(size_t indent, int depth) {
    std::string out;
    for (size_t left = 1 + random_.Below(3); left > 0; --left) {
      out += std::string(indent, ' ') + Key() + ":";
      const size_t shape = depth == 0 ? 9 : random_.Below(6);
      out += shape == 0   ? "\n" + Map(indent + 2, depth - 1)
             : shape == 1 ? "\n" + List(indent + 2 * random_.Below(2), depth - 1)
                          : " " + Scalar(indent) + "\n";
    }
    return out;
  }

  std::string List(size_t indent, int depth) {
    std::string out;
    for (size_t left = 1 + random_.Below(4); left > 0; --left) {
      const size_t shape = random_.Below(8);
      out += std::string(indent, ' ') + "- ";
      out += shape == 0   ? Scalar(indent) + "\n"
             : shape == 1 ? List(indent + 2, 0).substr(indent + 2)
                          : Map(indent + 2, depth).substr(indent + 2);
    }
    return out;
  }

  // Changes or cuts the text at one place.
  void Damage(std::string& text) {
    const size_t at = random_.Below(text.size() + 1);
    switch (random_.Below(4)) {
      case 0:
        return text.resize(at);
      case 1:
        text.erase(at, 1 + random_.Below(2));
        return;
      default:
        text.insert(at, Pick({" ",  "\n",   "\t",      "\"",      "'",       ":", ": ",
                              "- ", " #",   ",",       "{",       "}",       "[", "]",
                              "\\", "\n\n", "\n---\n", "\n...\n", "\n# c\n", "x", "? "}));
    }
  }

  std::string Pick(const std::vector<const char*>& choices) {
    return choices[random_.Below(choices.size())];
  }

 private:
  std::string Key() {
    if (random_.Below(40) == 0) return Pick({"null", "<<", "'<<'", "a ", "&k a", "é", "~", "-a"});
    return Pick({"a", "kind", "b.io/c-d", "\"y\"", "'it''s'", ".", "f:x", R"(k:{"a":"b"})", "12",
                 "a b", "true"});
  }

  std::string Scalar(size_t indent) {
    const std::string text = random_.Below(25) == 0 ? Pick({"yes",
                                                            "0644",
                                                            "1.50",
                                                            "+1",
                                                            "0x1F",
                                                            "&a x",
                                                            "*a",
                                                            "&a {k: v}",
                                                            "[a,\n b]",
                                                            "!!str 1",
                                                            "x # c",
                                                            "\"a\n- b\"",
                                                            "'a\n>b'",
                                                            ">\n>a\n>b",
                                                            "|+\n>a\n",
                                                            "a\n\n>b",
                                                            R"("\u00e9\/\x41")",
                                                            "|\n\n>a",
                                                            "|\n>a\n>\n>b",
                                                            "a\n>- b",
                                                            "a\n>#b",
                                                            "1e3"})
                                                    : Pick({"word",
                                                            "two words",
                                                            "a:b",
                                                            "a#b",
                                                            "15b3",
                                                            "-1",
                                                            "0",
                                                            "443",
                                                            "true",
                                                            "null",
                                                            "~",
                                                            "",
                                                            "{}",
                                                            "[]",
                                                            "\"\"",
                                                            "''",
                                                            R"("a\"\\\n")",
                                                            "'a''b: \"c\\'",
                                                            "--flag=[x]",
                                                            "a\n>b\n> c",
                                                            "1\n>2",
                                                            "|\n>{\"a\": 1}",
                                                            "|-\n># a \n\n>  b\n>- c: 'd\n",
                                                            "café \\ \"",
                                                            "2026-01-01T00:00:00Z",
                                                            "$(A) && b",
                                                            "\"a # b\""});
    return absl::StrReplaceAll(text, {{"\n>", "\n" + std::string(indent + 2, ' ')}});
  }

  test::RandomJson& random_;
};

std::string RandomFile(test::RandomJson& random) {
  RandomYaml yaml(random);
  const auto object = [&] { return random.Object({{"a", random.Any(2)}, {"b", "12"}}); };
  const bool is_json = random.Below(3) == 0;
  // JSON that is not compact has tabs and lone CRs, which mean something else in YAML.
  random.set_compact(!is_json || random.Below(2) == 0);
  std::vector<std::string> documents;
  for (size_t left = 1 + random.Below(3); left > 0; --left) {
    const std::string items = random.Array({object(), random.Any(1), object()});
    const std::vector<std::string> shapes = {
        object(),
        items,
        random.Object({{"items", items}, {"kind", "\"List\""}, {"metadata", object()}}),
        R"({"items": [{"a": 1}, {a: 'b', c: [d,]}, {a: '}'}, {"e": 2}], "kind": "List"})",
        yaml.Map(0, 2),
        yaml.List(0, 2),
        "apiVersion: v1\nitems:\n" + yaml.List(0, 2) + "kind: List\n",
        "items:\n" + yaml.List(2, 2) + yaml.Map(0, 1),
        yaml.Map(0, 1) + "items: # c\n" + yaml.List(0, 1),
        "items:\n" + yaml.List(0, 1) + "items:\n" + yaml.List(0, 1)};
    documents.push_back(shapes[random.Below(is_json ? 3 : shapes.size())]);
  }
  if (is_json) return absl::StrJoin(documents, yaml.Pick({"\n", "", " \r\n"}));
  return yaml.Pick({"", "---\n", "# c\n\n", "%YAML 1.1\n---\n"}) +
         absl::StrJoin(documents, yaml.Pick({"\n---\n", "\n...\n--- # c\n", "\n--- !!map\n"}));
}

TEST(BlockYaml, WhatItTranslatesIsWhatTheParserReads) {
  test::RandomJson random(1);
  RandomYaml yaml(random);
  int translated = 0;
  constexpr int kRounds = 4000;
  for (int round = 0; round < kRounds; ++round) {
    std::string text = round % 3 == 0 ? yaml.List(random.Below(3), 1) : yaml.Map(0, 2);
    if (round % 2 == 0) yaml.Damage(text);
    if (round % 5 == 0) absl::StrReplaceAll({{"\n", "\r\n"}}, &text);
    std::string json;
    if (!DecodeText(text).ok() || !BlockYamlToJson(text, json)) continue;
    ++translated;
    const absl::StatusOr<std::vector<Value>> parsed = ParseYaml(text);
    ASSERT_EQ(test::ErrorOf(parsed), "OK") << text;
    ASSERT_EQ(parsed->size(), 1) << text;
    ASSERT_EQ(Spelled(test::Must(ParseJson(json)), false), Spelled(parsed->front(), false)) << text;
  }
  EXPECT_GT(translated, kRounds / 3);
}

TEST(ObjectStream, ReadsWhatTheWholeFileReaderReadsHoweverItIsCut) {
  test::RandomJson random(2);
  int accepted = 0;
  constexpr int kRounds = 1200;
  for (int round = 0; round < kRounds; ++round) {
    std::string text = RandomFile(random);
    if (round % 3 == 0) RandomYaml(random).Damage(text);
    if (round % 7 == 0 && !absl::StrContains(text, '\r')) {
      absl::StrReplaceAll({{"\n", "\r\n"}}, &text);
    }
    const absl::StatusOr<std::vector<Value>> whole = ParseDocuments(text, "f");
    if (!whole.ok()) continue;
    ++accepted;
    std::vector<std::string> expected;
    for (const Value& document : *whole) expected.push_back(SpelledDocument(document));

    RecordingHandler handler;
    absl::string_view rest = text;
    const StreamTuning tuning = {random.Below(100), 1 + random.Below(600)};
    const absl::Status status =
        StreamObjects(InPieces(rest, 1 + random.Below(50)), "f", handler, tuning);
    ASSERT_EQ(test::ErrorOf(status), "OK") << text;
    ASSERT_EQ(handler.documents, expected) << text;
  }
  EXPECT_GT(accepted, kRounds / 3);
}

TEST(ObjectStream, AFaultGetsThePlaceAndCauseThatTheWholeFileReaderGives) {
  const std::string json = R"({"a": [1, "b"]})";
  const std::string yaml = "- a:\n    b: c\n";
  for (const std::string& text : {
           absl::StrCat(json, "\n", json, "\n", R"({"a": [1 "b"})", "\n", json),
           absl::StrCat(json, "\n", R"({"a": [1, "b)"),
           absl::StrCat(R"({"items": [)", json, ",", json, json, "]}"),
           absl::StrCat("{\n\"items\": [\n", json, ",\n", R"({"a": {"b": 1},)", "\n", json, "]"),
           absl::StrCat(R"({"items": [)", json, ",\n", json),
           absl::StrCat(R"({"items": [)", json, "],\n \"kind\": \"Li"),
           absl::StrCat("items:\n", yaml, yaml, "- a: \"open\n", yaml),
           absl::StrCat("items:\n", yaml, yaml, "- a:\n\tb: c\n", yaml),
           absl::StrCat("items:\n", yaml, yaml, "- a: *nowhere\n", yaml),
           absl::StrCat("items:\n  - a\n  - b\n c: d\n"),
           absl::StrCat("a: b\n---\na: b\n---\n# c\na: b: c\n---\na: b\n"),
           absl::StrCat("a: b\n---\n{a: [b}\n"),
           absl::StrCat("items:\n", yaml, yaml, "- caf\xE9\n"),
       }) {
    const absl::Status expected = ParseDocuments(text, "f").status();
    ASSERT_FALSE(expected.ok()) << text;
    for (const StreamTuning& tuning : {StreamTuning(), StreamTuning{1, 20}}) {
      RecordingHandler handler;
      absl::string_view rest = text;
      EXPECT_THAT(test::ErrorOf(StreamObjects(InPieces(rest, 3), "f", handler, tuning)),
                  testing::StartsWith(std::string(expected.message())))
          << text;
    }
  }
}

TEST(ObjectStream, HandsItemsOverLongBeforeTheFileEnds) {
  struct Shape {
    const char *head, *item, *tail;
    bool is_fast;
  };
  constexpr size_t kItems = 600;
  for (const Shape& shape : {
           Shape{"", "{\"a\": \"one of many objects that are all alike\"}\n", "", true},
           Shape{R"({"items": [)", R"({"a": "one of many objects that are alike"},)", "{}]}", true},
           Shape{"", "a: one of many objects that are all alike\n---\n", "", true},
           Shape{"items:\n- {odd: yes}\n", "- a: one of many objects that are alike\n", "", true},
           Shape{"items:\n- &a b\n", "- *a # one of many objects that are alike\n", "", false},
           Shape{"{items: [\n", "{a: one of many objects that are all alike},\n", "]}", false},
       }) {
    std::string text = shape.head;
    for (size_t i = 0; i < kItems; ++i) text += shape.item + std::string(100, '\n');
    text += shape.tail;
    RecordingHandler handler;
    absl::string_view rest = text;
    const ByteReader next = InPieces(rest, 1000);
    size_t before_the_end = 0;
    const auto read = [&] {
      if (!rest.empty()) before_the_end = handler.items.size() + handler.documents.size();
      return next();
    };
    ASSERT_EQ(test::ErrorOf(StreamObjects(read, "f", handler, {1000, 1000})), "OK") << shape.item;
    EXPECT_GT(before_the_end, kItems / 2) << shape.item;
    EXPECT_EQ(handler.as_json >= kItems, shape.is_fast) << shape.item;
  }
}

TEST(ObjectStream, AQuoteThatIsNeverClosedDoesNotSwallowAnEndlessFile) {
  const std::string filler = std::string(1000, 'a') + "\n";
  std::string start = "{\"a\": 1}\n{\"a\": 'b\n";
  const auto read = [&, first = true]() mutable -> absl::string_view {
    return std::exchange(first, false) ? start : filler;
  };
  RecordingHandler handler;
  EXPECT_THAT(test::ErrorOf(StreamObjects(read, "f", handler)),
              testing::StartsWith("f:2:7: invalid JSON"));
}

TEST(TextInput, DecodesAsDecodeTextDoesWhereverThePiecesEnd) {
  using namespace std::string_literals;
  const std::vector<std::vector<std::string>> alphabets = {
      {"a", "\n", "0123456789abcdefg", "\xC3\xA9", "\xF0\x9F\x98\x80", "\xEF\xBB\xBF"},
      {"a\0"s, "\n\0"s, "\xFF\xFE", "\xE5\x65", "\x3D\xD8\x00\xDE"s},
      {"\0a"s, "\0\n"s, "\xFE\xFF", "\x65\xE5", "\xD8\x3D\xDE\x00"s}};
  test::RandomJson random(3);
  for (int round = 0; round < 3000; ++round) {
    const std::vector<std::string>& alphabet = alphabets[round % alphabets.size()];
    std::string bytes;
    for (size_t left = random.Below(8); left > 0; --left) {
      bytes += alphabet[random.Below(alphabet.size())];
    }
    if (round % 2 == 0) bytes.erase(random.Below(bytes.size() + 1), 1);
    absl::string_view rest = bytes;
    TextInput input(InPieces(rest, 1 + random.Below(5)));
    input.Want(1000);
    const absl::StatusOr<std::string> expected = DecodeText(bytes);
    ASSERT_EQ(input.status(), expected.status()) << Printable(bytes);
    if (!expected.ok()) continue;
    ASSERT_EQ(input.text(), *expected) << Printable(bytes);
  }
}

TEST(PackedValue, KeepsScalarsAsTheyWereTyped) {
  const Value value =
      test::Yaml(std::string(200, '\n') + "a: [yes, 0644, ~, {}]\na: " + std::string(300, 'x'));
  EXPECT_EQ(Spelled(UnpackValue(PackValue(value, true))), Spelled(value));
  const Value placeless = UnpackValue(PackValue(value, false));
  EXPECT_EQ(Spelled(placeless, false), Spelled(value, false));
  EXPECT_EQ(placeless.place().line, 0);
}

}  // namespace
}  // namespace nodefit::doc
