// Reading archives, and laying them on top of one another.

#include <cstddef>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "extender/registry/layers/file_tree.h"
#include "extender/registry/layers/layer.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "matcher/base/status_macros.h"
#include "test/extender/registry/layers/tar.h"
#include "test/support/fixtures.h"

namespace nodefit::layers {
namespace {

using test::TarMember;

std::string TarScript(const std::string& name, const std::string& text = "") {
  return TarMember(name, '0', "", "#!" + text);
}

absl::StatusOr<FileTree> TreeOfArchives(std::initializer_list<std::string> archives,
                                        const Limits& limits = {}, size_t piece_size = 4096) {
  Budget budget{limits};
  FileTree tree(limits);
  for (const std::string& archive : archives) {
    absl::string_view rest = archive;
    const auto next_piece = [&] {
      const absl::string_view piece = rest.substr(0, piece_size);
      rest.remove_prefix(piece.size());
      return piece;
    };
    NODEFIT_ASSIGN_OR_RETURN(Layer layer, ReadLayer(next_piece, Keep::kStartupFiles, budget));
    NODEFIT_RETURN_IF_ERROR(tree.Apply(std::move(layer)));
  }
  return tree;
}

// The file's contents, or the reason why there are none.
std::string TextAt(const absl::StatusOr<FileTree>& tree, const std::string& path) {
  if (!tree.ok()) return std::string(tree.status().message());
  const absl::StatusOr<FoundFile> found = tree->Find(path);
  if (!found.ok()) return std::string(found.status().message());
  if (!found->file->contents.kept()) return "not kept";
  return std::string(test::Must(Mapping::Of(found->file->contents)).bytes());
}

TEST(Layers, KeepOnlyWhatAnEntryPointCouldUseWhereverThePiecesEnd) {
  const std::string program = "\177ELF" + std::string(5000, 'x');
  for (const size_t piece_size : {1, 3, 513, 4096}) {
    const auto tree =
        TreeOfArchives({TarMember("data", '0', "", "\177ELx") + TarScript("./a//b") +
                        TarMember("app", '0', "", program) + TarMember("e.conf", '0')},
                       {}, piece_size);
    EXPECT_EQ(TextAt(tree, "/data"), "not kept");
    EXPECT_EQ(TextAt(tree, "/a/b"), "#!");
    EXPECT_EQ(TextAt(tree, "/app"), program);
    EXPECT_EQ(TextAt(tree, "/e.conf"), "");
  }
}

TEST(Layers, WhiteoutsDeleteOnlyFromTheLayersBelow) {
  const auto tree = TreeOfArchives(
      {TarScript("a/old") + TarScript("b/gone/deep") + TarScript("b/stays") + TarScript("c", "1"),
       TarScript("a/new") + TarScript("a/.wh..wh..opq") + TarMember("b", '5') +
           TarScript("b/.wh.gone") + TarScript("c", "2") + TarScript(".wh.c")});
  EXPECT_EQ(TextAt(tree, "/a/old"), "no such file");
  EXPECT_EQ(TextAt(tree, "/a/new"), "#!");
  EXPECT_EQ(TextAt(tree, "/b/gone/deep"), "no such file");
  EXPECT_EQ(TextAt(tree, "/b/stays"), "#!");
  EXPECT_EQ(TextAt(tree, "/c"), "#!2");
}

TEST(Layers, AFolderThatReplacesALinkLeavesItsTargetAlone) {
  const auto tree = TreeOfArchives({TarScript("usr/lib/a") + TarMember("lib", '2', "usr/lib"),
                                    TarMember("lib", '5') + TarScript("lib/.wh..wh..opq")});
  EXPECT_EQ(TextAt(tree, "/usr/lib/a"), "#!");
  EXPECT_EQ(TextAt(tree, "/lib/a"), "no such file");
}

TEST(Layers, AFileReplacesAFolderAndAllInIt) {
  const auto tree = TreeOfArchives(
      {TarScript("a/old") + TarScript("b/old") + TarScript("c/new"),
       TarScript("a", "1") + TarScript("a/.wh.old") + TarMember("b", '2', "c"), TarScript("z")});
  EXPECT_EQ(TextAt(tree, "/a"), "#!1");
  EXPECT_EQ(TextAt(tree, "/b/old"), "no such file");
  EXPECT_EQ(TextAt(tree, "/b/new"), "#!");
}

TEST(Layers, AFolderThatAPathOnlyImpliesReplacesAFileOrLinkBelow) {
  const auto tree =
      TreeOfArchives({TarScript("a") + TarScript("b") + TarScript("usr/lib/old") +
                          TarMember("lib", '2', "usr/lib"),
                      TarScript("a/new") + TarScript("b/.wh..wh..opq") + TarScript("lib/new")});
  EXPECT_EQ(TextAt(tree, "/a/new"), "#!");
  EXPECT_EQ(TextAt(tree, "/b"), "not kept");
  EXPECT_EQ(TextAt(tree, "/lib/new"), "#!");
  EXPECT_EQ(TextAt(tree, "/lib/old"), "no such file");
  EXPECT_EQ(TextAt(tree, "/usr/lib/new"), "no such file");
  EXPECT_THAT(TextAt(TreeOfArchives({TarScript("a") + TarScript("a/b")}), "/a"),
              testing::HasSubstr("its folder is a file"));
}

// A zstd frame that stores `bytes`, of which there are less than 64 KiB, in one raw block.
std::string ZstdFrame(const std::string& bytes, int window_log) {
  const size_t block = bytes.size() << 3 | 1;
  return absl::StrFormat("\x28\xb5\x2f\xfd%c%c%c%c%c%s", 0, (window_log - 10) << 3, block & 0xff,
                         block >> 8 & 0xff, block >> 16, bytes);
}

TEST(Layers, ZstdFramesFollowOneAnotherWhereverThePiecesEnd) {
  const std::string skippable("\x50\x2a\x4d\x18\x02\0\0\0xy", 10);
  const std::string stream = skippable + ZstdFrame(TarScript("a", "1"), 17) + skippable +
                             ZstdFrame(TarScript("b", "2"), 29) + ZstdFrame(TarScript("c"), 12);
  for (const size_t piece_size : {1, 7, 4096}) {
    const auto tree = TreeOfArchives({stream}, {}, piece_size);
    EXPECT_EQ(TextAt(tree, "/a") + TextAt(tree, "/b") + TextAt(tree, "/c"), "#!1#!2#!");
  }
  EXPECT_THAT(TextAt(TreeOfArchives({stream.substr(0, stream.size() - 700)}), "/a"),
              testing::HasSubstr("zstd: it is cut short"));
  EXPECT_TRUE(absl::IsOutOfRange(TreeOfArchives({stream + ZstdFrame("x", 30)}).status()));
}

TEST(Layers, AHardLinkKeepsTheContentsThatItWasMadeWith) {
  const auto tree =
      TreeOfArchives({TarScript("a", "1") + TarMember("b", '1', "a"), TarScript("a", "2")});
  EXPECT_EQ(TextAt(tree, "/b"), "#!1");
  EXPECT_THAT(TextAt(TreeOfArchives({TarMember("b", '1', "a")}), "/b"),
              testing::HasSubstr("hard link to \"a\", which is no file"));
}

TEST(Layers, NoPathOrLinkLeavesTheTree) {
  const auto tree = TreeOfArchives({TarScript("../../top") + TarMember("d/up", '2', "../../..") +
                                    TarMember("out", '2', "/etc") + TarScript("out/passwd") +
                                    TarMember("loop", '2', "loop")});
  EXPECT_EQ(TextAt(tree, "/d/up/top"), "#!");
  EXPECT_EQ(TextAt(tree, "/etc/passwd"), "#!");
  EXPECT_EQ(TextAt(tree, "/top/../top"), "no such file");
  EXPECT_EQ(TextAt(tree, "/loop"), "the path has more than the limit of 40 links");
  EXPECT_TRUE(absl::IsUnknown(tree->Find("/out/passwd", {"/etc"}).status()));
}

TEST(Layers, LimitsHoldForAllLayersTogether) {
  const std::string archive = TarScript("a/b/c/d/name", "body");
  for (const auto& [limits, message] : std::initializer_list<std::pair<Limits, const char*>>{
           {{.entries = 3}, "limit of 3 folders"},
           {{.name_bytes = 20}, "MiB of file names"},
           {{.unpacked_bytes = 1000}, "GiB when unpacked"},
           {{.scratch_bytes = 10}, "GiB to keep in scratch space"}}) {
    const absl::Status status = TreeOfArchives({archive, archive}, limits).status();
    EXPECT_TRUE(absl::IsOutOfRange(status)) << message;
    EXPECT_THAT(std::string(status.message()), testing::HasSubstr(message));
  }
  EXPECT_THAT(TextAt(TreeOfArchives({TarScript("a"), TarScript("b")}, {.entries = 1}), "/a"),
              testing::HasSubstr("limit of 1 files"));
  EXPECT_EQ(TextAt(TreeOfArchives({"", std::string(1024, '\0'), TarScript("a")}), "/a"), "#!");
}

}  // namespace
}  // namespace nodefit::layers
