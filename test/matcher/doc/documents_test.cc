#include "matcher/doc/documents.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "gmock/gmock.h"
#include "matcher/base/text.h"
#include "matcher/doc/encoding.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/json_scan.h"
#include "test/support/fixtures.h"
#include "test/support/random_json.h"

namespace nodefit::doc {
namespace {

using test::ErrorOf;
using test::Must;
using testing::HasSubstr;

std::string AsJson(const std::string& bytes) {
  const absl::StatusOr<Value> value = ParseDocument(bytes, "f");
  return value.ok() ? ToJson(*value) : ErrorOf(value);
}

std::string Utf16(absl::string_view ascii, bool little_endian) {
  std::string bytes;
  for (const char letter : ascii) {
    bytes += little_endian ? std::string{letter, '\0'} : std::string{'\0', letter};
  }
  return bytes;
}

TEST(Documents, ReadTheSameHoweverTheyAreSaved) {
  const std::string yaml = "a: x\nb: [1]\n";
  for (const std::string& saved : {
           yaml,
           "\xEF\xBB\xBF" + yaml,
           "\xFF\xFE" + Utf16(yaml, true),
           "\xFE\xFF" + Utf16(yaml, false),
           Utf16(yaml, true),
           std::string("a: x\r\nb: [1]"),
           std::string("a: x\rb: [1]\r"),
           "# note\n---\n---\n" + yaml + "---\n# nothing\n",
           yaml + "...\n",
           std::string("a: x\n<<: [{b: [1], a: weaker}, {b: weakest}]\n"),
           std::string("{a: x, b: [1]}"),
           std::string("\xEF\xBB\xBF{\r\n\t\"a\": \"\\u0078\",\r\n\t\"b\": [1]\r\n}"),
       }) {
    EXPECT_EQ(AsJson(saved), R"({"a":"x","b":[1]})") << Printable(saved);
  }
}

TEST(Documents, EachOfManyJsonValuesHasItsPlace) {
  constexpr size_t kLines = 20'000;
  std::string text;
  for (size_t i = 0; i < kLines; ++i) text += "{\"a\": 1} {\"b\": 2}\n";
  const std::vector<Value> documents = Must(ParseDocuments(text, "f"));
  ASSERT_EQ(documents.size(), 2 * kLines);
  EXPECT_EQ(Locate("f", documents[2]["a"].place()), "f:2:7");
  EXPECT_EQ(Locate("f", documents.back()["b"].place()), "f:20000:16");
}

TEST(Text, Utf16IsRecognisedByItsFirstCharacter) {
  using namespace std::string_literals;
  // U+65E5, then U+1F600 as a pair of surrogates.
  const std::string text = "#\xE6\x97\xA5\xF0\x9F\x98\x80";
  const std::string little = "#\0\xE5\x65\x3D\xD8\x00\xDE"s;
  const std::string big = "\0#\x65\xE5\xD8\x3D\xDE\x00"s;
  for (const std::string& saved :
       {little, big, "\xFF\xFE" + little, "\xFE\xFF" + big, "\xFF\xFE\xFF\xFE" + little}) {
    EXPECT_EQ(Must(DecodeText(saved)), text) << Printable(saved);
  }
  for (const char* empty : {"", "\xEF\xBB\xBF", "\xFF\xFE", "\xFE\xFF"}) {
    EXPECT_EQ(Must(DecodeText(empty)), "") << Printable(empty);
  }
  for (const std::string& letter : {"a"s, "a\0"s, "\0a"s}) EXPECT_EQ(Must(DecodeText(letter)), "a");
}

TEST(Text, WhatIsNotTextIsRefusedWithItsLine) {
  using namespace std::string_literals;
  // Half a unit, a NUL, and surrogates without their partners.
  for (const std::string& fault :
       {"c"s, "\0"s, "\0\0"s, "\0\0c\0"s, "\x3D\xD8"s, "\x3D\xD8\n\0"s, "\x00\xDE"s}) {
    EXPECT_THAT(ErrorOf(DecodeText(Utf16("a\nb", true) + fault)), HasSubstr("line 2 is not UTF-16"))
        << Printable(fault);
  }
  // A NUL, an overlong form, a surrogate, a character past U+10FFFF, and one that is cut short.
  for (const std::string& fault :
       {"\0"s, "\xC0\x80"s, "\xED\xA0\x80"s, "\xF4\x90\x80\x80"s, "\xE6\x97"s}) {
    EXPECT_THAT(ErrorOf(DecodeText("a\nb" + fault)), HasSubstr("line 2 holds the byte"))
        << Printable(fault);
  }
}

TEST(Text, Utf8IsNotCopied) {
  std::string bytes = "\xEF\xBB\xBF" + std::string(1000, 'a') + "\xC3\xA9";
  const void* const buffer = bytes.data();
  const std::string text = Must(DecodeText(std::move(bytes)));
  EXPECT_EQ(static_cast<const void*>(text.data()), buffer);
}

TEST(Documents, ScalarsKeepTheirTextAndConvertAsKubernetesDoes) {
  const Value value = test::Yaml("[0644, yes, 5.10, '1', 1.2.3, +7, ~]");
  EXPECT_THAT(value.Texts(), testing::ElementsAre("0644", "yes", "5.10", "1", "1.2.3", "+7", ""));
  EXPECT_EQ(ToJson(value), R"([420,true,5.10,"1","1.2.3",7,null])");
}

TEST(Documents, ErrorsNameThePlaceAndCause) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int level = 1; level < 10; ++level) {
    absl::StrAppend(&bomb, "a", level, ": &a", level, " [");
    for (int i = 0; i < 10; ++i) absl::StrAppend(&bomb, "*a", level - 1, ",");
    bomb += "]\n";
  }
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "f: the file is empty"},
      {"a: 1\n---\nb: 2\n", "f:3:1: a second document"},
      {"{\n \"a\": [1 \"b\"}", "f:2:10: invalid JSON"},
      {"a: \"open\n", "a quote is never closed"},
      {"a: &a [*a]", "f:1:8: invalid YAML: this alias refers to itself"},
      {"a: 1\nb: caf\xE9\n", "line 2 holds the byte \\xe9"},
      {"a:\n  b: 1\n\tc: 2\n", "line 3 is indented with a tab"},
      {",", "unexpected character"},
      {bomb, "aliases expand past the limit of 32 MiB"},
      {std::string(100'000, '['), "limit of 200 levels"},
      {"a: " + std::string(100'000, '['), "limit of 200 levels"},
  };
  for (const auto& [bytes, error] : cases) EXPECT_THAT(AsJson(bytes), HasSubstr(error));
}

TEST(Documents, ListsAreFlattenedAndJsonHasPlaces) {
  const std::vector<Value> objects = Must(
      ParseObjects("{\"kind\":\"NodeList\",\"items\":[{},\n  {}]}\n{\"kind\":\"Pod\"}\n", "f"));
  ASSERT_EQ(objects.size(), 3);
  EXPECT_EQ(objects[1]["kind"].text(), "Node");
  EXPECT_EQ(Locate("f", objects[1].place()), "f:2:3");
  EXPECT_EQ(Locate("f", objects[2]["kind"].place()), "f:3:9");
}

TEST(Json, UsersTextStaysText) {
  EXPECT_EQ(ToJson(Value::String("a\"\\\n\xC3\xA9\xFF")), "\"a\\\"\\\\\\n\xC3\xA9\xEF\xBF\xBD\"");
  EXPECT_EQ(Printable("a\x1b[2J\n\xC3\xA9"), "a\\x1b[2J\\x0a\xC3\xA9");
  EXPECT_EQ(ToJson(Must(ParseJson(R"({"a":{"x":[{}],"b":1},"x":2})", {.omit = {"x"}}))),
            R"({"a":{"b":1}})");
}

TEST(Json, BothWritersGiveTheSameValidTextForAnyBytes) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string text = {'\xE6', static_cast<char>(byte), '\x97', 'a',
                              static_cast<char>(byte)};
    std::string quoted;
    AppendJsonString(text, quoted);
    const std::string expected = Must(ParseJson(quoted)).text();
    const std::string json = ToJson(Value::Map().SetText(text, text));
    EXPECT_EQ(ErrorOf(DecodeText(json)), "OK") << byte;
    EXPECT_EQ(Must(ParseJson(json))[expected].text(), expected) << byte;
  }
}

TEST(Json, PrettyJsonIsIndentedByTwo) {
  EXPECT_EQ(ToPrettyJson(test::Yaml("{a: [0x10, {}], b: [], c: {d: null}}")), R"({
  "a": [
    16,
    {}
  ],
  "b": [],
  "c": {
    "d": null
  }
}
)");
}

TEST(Json, TheScannerAgreesWithTheParserHoweverTheTextArrives) {
  test::RandomJson random(1);
  for (int round = 0; round < 3000; ++round) {
    const std::string text =
        random.Object({{random.Text(), random.Any(4)}}) + "]} \"" + random.Any(1);
    size_t end = 0;
    ASSERT_EQ(ErrorOf(SkipJsonAt(text, end)), "OK") << text;
    BracketScanner scanner;
    size_t found = BracketScanner::kUnfinished;
    for (size_t arrived = 1; found == BracketScanner::kUnfinished && arrived < text.size() + 200;) {
      found = scanner.Scan(absl::string_view(text).substr(0, arrived += random.Below(200)));
    }
    ASSERT_EQ(found, end) << text;
  }
}

TEST(Text, WildcardsMatchAnyText) {
  EXPECT_TRUE(MatchesWildcard("a/*:*", "a/b/c:1"));
  EXPECT_TRUE(MatchesWildcard("*", ""));
  EXPECT_FALSE(MatchesWildcard("ab*ba", "aba"));
  EXPECT_FALSE(MatchesWildcard("a.c", "abc"));
}

}  // namespace
}  // namespace nodefit::doc
