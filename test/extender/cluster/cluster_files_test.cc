#include "extender/cluster/cluster_files.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gmock/gmock.h"
#include "test/extender/cluster/cluster_bytes.h"
#include "test/support/fixtures.h"

namespace nodefit::cluster {
namespace {

// The Nodes' names and then the Pods as NAME=VERSION, or the error.
std::string NamesIn(const std::string& bytes, absl::string_view ns = "") {
  ObjectReader reader({});
  ClusterFiles files;
  const absl::Status status = ReadClusterBytes(bytes, "f", reader, files);
  if (!status.ok()) return test::ErrorOf(status);
  std::vector<std::string> names;
  names.reserve(files.nodes.size());
  for (const NodeObject& node : files.nodes) names.push_back(node.name);
  const absl::Status visited = files.pods.ForEach(ns, [&](const doc::Value& pod) {
    names.push_back(absl::StrCat(pod["metadata"]["name"].text(), "=", pod["v"].text()));
  });
  return visited.ok() ? absl::StrJoin(names, " ") : test::ErrorOf(visited);
}

TEST(StreamedFiles, ItemsCountOnlyIfTheirDocumentTurnsOutToBeAList) {
  const std::string items =
      "items:\n- kind: Node\n  metadata:\n    name: a\n- kind: Pod\n  v: 1\n- kind: NODE\n";
  EXPECT_EQ(NamesIn("kind: Node\nmetadata: {name: z}\n---\n" + items + "kind: Basket\n"), "z");
  EXPECT_EQ(NamesIn(items + "kind: List\n"), R"(f:7:3: unknown kind "NODE"; did you mean "Node"?)");
  EXPECT_EQ(NamesIn(items + "items:\n- {kind: Pod, v: 2}\nkind: List\n"), "=2");
  EXPECT_EQ(NamesIn(items),
            "f:7:1: the list ends with this item and has no kind; is the file cut short?");
}

TEST(StreamedFiles, ItemsTakeTheirKindFromTheListWhereverItStands) {
  const std::string items =
      R"("items": [{"metadata": {"name": "a"}}, {"kind": "Node", "metadata": {"name": "b"}}])";
  EXPECT_EQ(NamesIn(absl::StrCat(R"({"kind": "NodeList", )", items, "}")), "a b");
  EXPECT_EQ(NamesIn(absl::StrCat("{", items, R"(, "kind": "NodeList"})")), "a b");
  EXPECT_EQ(NamesIn(absl::StrCat("{", items, R"(, "kind": "PodList"})")), "b a=");
  EXPECT_EQ(
      NamesIn(absl::StrCat(R"({"kind": "List", "items": [{"kind": "NodeList",)", items, "}]}")),
      "a b");
  EXPECT_EQ(NamesIn(R"({"kind": "List", "items": [{"kind": "NodeList", "items": [)"
                    "\n{\"kind\": \"Pod\"},\n {}]}]}"),
            "f:3:2: a Node has no metadata.name");
  EXPECT_EQ(NamesIn("items:\n- metadata:\n    name: a\n- spec: {}\nkind: NodeList\n"),
            "f:4:3: a Node has no metadata.name");
}

TEST(StreamedFiles, AnItemMayReferToAnAnchorInAnEarlierOne) {
  EXPECT_EQ(NamesIn("items:\n- kind: Node\n  metadata:\n    name: a\n"
                    "- &node\n  kind: Node\n  metadata: {name: b}\n"
                    "- <<: *node\n  metadata: {name: c}\nkind: List\n"),
            "a b c");
}

TEST(StreamedFiles, AMalformedNodeFeatureKeepsItsPlace) {
  ObjectReader reader({});
  ClusterFiles files;
  ASSERT_TRUE(ReadClusterBytes("items:\n- kind: Pod\n- kind: NodeFeature\n  metadata:\n"
                               "    name: a\n  spec:\n    features: []\nkind: List\n",
                               "f", reader, files)
                  .ok());
  EXPECT_EQ(files.features.at(0).problem.message(), "f:3:3: features: expected a map");
}

TEST(StreamedFiles, TheLastCopyOfAPodCountsAmongManyBlocks) {
  std::string bytes;
  const auto add = [&](absl::string_view metadata, absl::string_view version) {
    absl::StrAppend(&bytes, R"({"kind": "Pod", "metadata": )", metadata, R"(, "v": )", version,
                    R"(, "filler": ")", std::string(50'000, 'x'), "\"}\n");
  };
  for (const char* version : {"1", "2", "3"}) {
    add(R"({"name": "c", "namespace": "other"})", version);
    add(R"({"name": "b"})", version);
    add("{}", version);
  }
  add("{name: a}", "0644");
  EXPECT_EQ(NamesIn(bytes), "=1 =2 =3 a=0644 b=3 c=3");
  EXPECT_EQ(NamesIn(bytes, "default"), "=1 =2 =3 a=0644 b=3");
  EXPECT_EQ(NamesIn(bytes, "other"), "c=3");
}

TEST(StreamedFiles, OnlyALongReadReportsProgress) {
  const test::TempDir folder;
  const std::string pod = R"({"kind": "Pod"})" + std::string(100'000, ' ');
  const std::string path =
      folder.Write("long.json", absl::StrJoin(std::vector<std::string>(50, pod), ""));
  folder.Write("short.json", pod);
  ObjectReader reader({});
  ClusterFiles files;
  std::vector<std::string> reports;
  const auto note = [&](absl::string_view report) { reports.emplace_back(report); };
  EXPECT_EQ(test::ErrorOf(ReadClusterPath(folder.path(), reader, files, note)), "OK");
  EXPECT_EQ(files.pods.size(), 51);
  EXPECT_THAT(reports, testing::ElementsAre("Reading " + path + ": 4 of 5 MB"));
}

}  // namespace
}  // namespace nodefit::cluster
