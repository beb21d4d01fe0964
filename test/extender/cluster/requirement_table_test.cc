#include "extender/cluster/requirement_table.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "test/support/fixtures.h"

namespace nodefit::cluster {
namespace {

// `key` is "NAMESPACE/NAME", with no namespace for the cluster's. All such objects have one size.
RequirementObject ObjectAt(const std::string& key, int created = 0, int generation = 1,
                           absl::string_view pattern = "*") {
  const size_t slash = key.find('/');
  return test::Must(RequirementObject::FromJson(absl::StrCat(
      R"({"kind":")", slash == 0 ? "Cluster" : "", R"(ImageRequirement","metadata":{"uid":")", key,
      R"(","namespace":")", key.substr(0, slash), R"(","name":")", key.substr(slash + 1),
      R"(","creationTimestamp":")", created, R"(","generation":)", generation,
      R"(},"spec":{"infer":false,"images":[")", pattern, R"("]}})")));
}

std::string KeysInForce(RequirementTable& table) {
  std::string keys;
  for (const RequirementTable::RecordPtr& record : table.Records()) {
    const matcher::RequirementName& name = record->object.name;
    const auto found = table.InForce()->Find(name.ns, {.host = "r.test", .path = "a"});
    const bool in_force = std::count(found.begin(), found.end(), record->object.form.requirement);
    EXPECT_EQ(in_force, record->object.form.requirement != nullptr);
    if (in_force) absl::StrAppend(&keys, name.ns, "/", name.name, " ");
  }
  return keys;
}

TEST(RequirementTable, AnInvalidObjectKeepsItsOwnLastValidForm) {
  metrics::Registry registry;
  RequirementTable table(registry);
  table.Put(ObjectAt("a/x"));
  const auto before = table.InForce();
  table.Put(ObjectAt("a/x"));  // As when its status is written.
  table.Put(ObjectAt("a/x", 0, 2, "no host"));
  table.Put(ObjectAt("a/x", 0, 3, "still none"));
  EXPECT_EQ(table.InForce(), before);
  EXPECT_EQ(table.Find({"a", "x"})->object.form.generation, 1);

  RequirementObject namesake = ObjectAt("a/x", 0, 4, "no host");
  namesake.uid = "another";
  table.Put(namesake);
  EXPECT_EQ(KeysInForce(table), "");
}

TEST(RequirementTable, AListRemovesOnlyObjectsOfItsKind) {
  metrics::Registry registry;
  RequirementTable table(registry);
  for (const char* key : {"/x", "a/x", "a/y", "b/x"}) table.Put(ObjectAt(key));
  table.KeepOnly(/*cluster_wide=*/false, {{"a", "y"}});
  EXPECT_EQ(KeysInForce(table), "/x a/y ");
  table.KeepOnly(/*cluster_wide=*/true, {});
  EXPECT_EQ(KeysInForce(table), "a/y ");
  EXPECT_TRUE(table.InForce()->Find("b", {.host = "r.test", .path = "a"}).empty());
}

TEST(RequirementTable, TheNewestAreLeftOutAndComeBackWhenThereIsRoom) {
  for (const RequirementLimits::Allowance& two : std::vector<RequirementLimits::Allowance>{
           {2, 9, 1 << 20},
           {9, 2, 1 << 20},
           {9, 9, 2 * ObjectAt("a/x").form.requirement->footprint}}) {
    metrics::Registry registry;
    RequirementTable table(registry, {.per_namespace = two});
    table.Put(ObjectAt("a/new", 3));
    table.Put(ObjectAt("a/old", 1));
    table.Put(ObjectAt("a/older", 0));
    table.Put(ObjectAt("b/new", 4));
    EXPECT_EQ(KeysInForce(table), "a/old a/older b/new ");
    EXPECT_NE(table.Find({"a", "new"})->left_out, "");
    EXPECT_FALSE(table.WantsList(false));

    table.Remove({"a", "old"});
    EXPECT_TRUE(table.WantsList(false));
    EXPECT_FALSE(table.WantsList(true));
    table.Put(ObjectAt("a/new", 3));
    EXPECT_EQ(KeysInForce(table), "a/new a/older b/new ");
    EXPECT_EQ(table.Find({"a", "new"})->left_out, "");
    EXPECT_FALSE(table.WantsList(false));
  }
}

TEST(RequirementTable, OnlyTheLargestNamespacesPayForTheTotalInWhateverOrder) {
  std::vector<std::string> keys = {"/0", "/1", "/2", "/3", "small/0", "small/1"};
  for (int i = 0; i < 9; ++i)
    keys.insert(keys.end(), {absl::StrCat("a/", i), absl::StrCat("b/", i)});
  const size_t each = ObjectAt("a/0").form.requirement->footprint;
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): a failure should repeat.
  for (int round = 0; round < 20; ++round) {
    metrics::Registry registry;
    RequirementTable table(registry, {.all_namespaces_bytes = 8 * each});
    std::shuffle(keys.begin(), keys.end(), random);
    for (const std::string& key : keys) {
      table.Put(ObjectAt(key));
      if (random() % 2 == 0) table.InForce();
    }
    EXPECT_EQ(KeysInForce(table), "/0 /1 /2 /3 a/0 a/1 a/2 b/0 b/1 b/2 small/0 small/1 ");
  }
}

// What the webhook would say to writing the object, with that many patterns.
std::string ObjectionTo(RequirementTable& table, const std::string& key, int patterns) {
  std::string list = "*";
  for (int i = 1; i < patterns; ++i) absl::StrAppend(&list, R"(","r.test/)", i);
  return table.Room()->ObjectionTo(*ObjectAt(key, 0, 1, list).form.requirement);
}

TEST(RequirementRoom, ObjectsToAWriteThatWouldHaveItselfOrAnotherIgnored) {
  metrics::Registry registry;
  RequirementTable table(registry, {.per_namespace = {3, 4, 1 << 20}, .cluster = {1, 9, 1 << 20}});
  table.Put(ObjectAt("a/invalid", 0, 1, "no host"));
  table.Put(ObjectAt("a/old", 1));
  table.Put(ObjectAt("a/new", 2));
  table.Put(ObjectAt("/only"));
  const auto room = table.Room();
  table.Put(ObjectAt("a/new", 2));  // As when its status is written.
  EXPECT_EQ(table.Room(), room);

  const std::string past = ": the namespace would be past the limit of 4 image patterns";
  EXPECT_EQ(ObjectionTo(table, "a/next", 2), "");
  EXPECT_EQ(ObjectionTo(table, "a/next", 3), "would be ignored" + past);
  EXPECT_EQ(ObjectionTo(table, "a/old", 3), "");
  EXPECT_EQ(ObjectionTo(table, "a/old", 4),
            "would leave no room for ImageRequirement a/new" + past);
  EXPECT_EQ(ObjectionTo(table, "a/invalid", 4),
            "would leave no room for ImageRequirement a/old" + past);
  EXPECT_EQ(ObjectionTo(table, "b/first", 4), "");
  EXPECT_EQ(ObjectionTo(table, "/only", 2), "");
  EXPECT_EQ(ObjectionTo(table, "/second", 1),
            "would be ignored: the cluster would be past the limit of 1 objects");
}

TEST(RequirementRoom, ALargeNamespaceCannotKeepASmallOneFromItsShare) {
  metrics::Registry registry;
  const size_t each = ObjectAt("a/0").form.requirement->footprint;
  RequirementTable table(registry, {.all_namespaces_bytes = 4 * each});
  for (const char* key : {"a/0", "a/1", "a/2", "a/3"}) table.Put(ObjectAt(key));
  EXPECT_EQ(ObjectionTo(table, "a/4", 1),
            "would be ignored: the namespace would be past the limit on memory");
  EXPECT_EQ(ObjectionTo(table, "b/0", 1), "");
}

}  // namespace
}  // namespace nodefit::cluster
