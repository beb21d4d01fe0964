// Times nodefit's parts in one process, on 5,000 nodes.

#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "bench/fleet_generator.h"
#include "benchmark/benchmark.h"
#include "extender/cluster/fleet.h"
#include "extender/config/load.h"
#include "extender/io/kube/splitters.h"
#include "extender/io/system/files.h"
#include "extender/scheduler/verbs.h"
#include "matcher/doc/json.h"
#include "rapidjson/reader.h"

namespace nodefit::bench {
namespace {

constexpr size_t kFleetSize = 5000;

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "the benchmark is wrong: expected %s\n", what);
  std::exit(1);
}

config::ConfigPtr BenchConfig() {
  return *config::Parse(
      "{apiVersion: nodefit.io/v1alpha1, kind: Config, images: [{match: '*/dpdk:*', specFile: "
      "spec.yaml}, {match: '*', skip: true}]}",
      NODEFIT_BENCH_DIR "/config.yaml");
}

// A fleet's two lists, as an API server sends them.
struct Lists {
  explicit Lists(const FleetGenerator& generator) {
    for (size_t node = 0; node < kFleetSize; ++node) {
      generator.AppendNode(node, 1, nodes += node == 0 ? "" : ",");
      generator.AppendNodeFeature(node, 1, 0, features += node == 0 ? "" : ",");
    }
    for (std::string* list : {&nodes, &features}) *list += R"(],"metadata":{}})";
  }
  int64_t bytes() const { return std::ssize(nodes) + std::ssize(features); }

  std::string nodes = R"({"items":[)";
  std::string features = nodes;
};

// Reads the lists as `serve` does, in the pieces that libcurl delivers.
struct LoadedFleet {
  explicit LoadedFleet(const Lists& lists)
      : view{.config = BenchConfig()}, fleet(pool, view.config) {
    std::vector<cluster::NodeObject> nodes;
    std::vector<cluster::FeatureObject> features;
    Split(lists.nodes, [&](absl::string_view json) { nodes.push_back(*reader.ReadNode(json)); });
    Split(lists.features,
          [&](absl::string_view json) { features.push_back(*reader.ReadNodeFeature(json)); });
    fleet.ReplaceAll(std::move(nodes));
    fleet.ReplaceAll(std::move(features));
    view.index = fleet.Publish();
    view.synced = true;
    Require(view.index->node_count() == kFleetSize, "the whole fleet");
  }

  static void Split(absl::string_view list, const std::function<void(absl::string_view)>& take) {
    constexpr size_t kPiece = size_t{16} << 10;
    kube::ListSplitter splitter([&](absl::string_view json) {
      take(json);
      return absl::OkStatus();
    });
    for (size_t at = 0; at < list.size(); at += kPiece) {
      Require(splitter.Feed(list.substr(at, kPiece)).ok(), "a list");
    }
  }

  matcher::FeaturePool pool;
  cluster::ObjectReader reader{pool};
  cluster::View view;
  cluster::Fleet fleet;
};

// Each image has a specFile or is skipped.
class NoImages : public images::ImageSource {
 public:
  images::ImageState Get(const images::ImageKey& /*key*/,
                         const images::Requester& /*requester*/) override {
    return {};
  }
};

doc::Value BenchPod() { return *ReadDocument(NODEFIT_BENCH_DIR "/pod.json"); }

// Requests for `count` of every `step`th node, each in another order.
std::vector<std::string> Requests(const FleetGenerator& generator, size_t count, size_t step = 1) {
  std::vector<std::string> names;
  for (size_t node = 0; node < kFleetSize; node += step) {
    names.push_back(absl::StrCat("\"", generator.Name(node), "\""));
  }
  std::mt19937 random(1);
  std::vector<std::string> bodies(16);
  for (std::string& body : bodies) {
    std::shuffle(names.begin(), names.end(), random);
    body =
        RequestStart(doc::ToJson(BenchPod())) + RequestEnd({names.begin(), names.begin() + count});
  }
  return bodies;
}

void RapidJsonPass(benchmark::State& state, FleetGenerator::Options options) {
  const Lists lists{FleetGenerator(options)};
  for ([[maybe_unused]] auto each : state) {
    for (const std::string* list : {&lists.nodes, &lists.features}) {
      rapidjson::BaseReaderHandler<> keep_nothing;
      rapidjson::StringStream stream(list->c_str());
      Require(!rapidjson::Reader().Parse(stream, keep_nothing).IsError(), "valid JSON");
    }
  }
  state.SetBytesProcessed(state.iterations() * lists.bytes());
}

void LoadFleet(benchmark::State& state, FleetGenerator::Options options) {
  const Lists lists{FleetGenerator(options)};
  for ([[maybe_unused]] auto each : state) benchmark::DoNotOptimize(LoadedFleet(lists).view);
  state.SetBytesProcessed(state.iterations() * lists.bytes());
  state.counters["json_per_node"] = static_cast<double>(lists.features.size()) / kFleetSize;
}

void ParseUnseenNodeFeature(benchmark::State& state) {
  std::string json;
  FleetGenerator({}).AppendNodeFeature(0, 1, 0, json);
  for ([[maybe_unused]] auto each : state) {
    Require(cluster::ObjectReader({}).ReadNodeFeature(json)->problem.ok(), "a NodeFeature");
  }
}

void ParseRequest(benchmark::State& state) {
  const std::string body = Requests(FleetGenerator({}), state.range(0))[0];
  const doc::Selection fields = decision::Pod::Fields(*BenchConfig());
  scheduler::NodesRequest request;
  for ([[maybe_unused]] auto each : state) Require(request.Parse(body, fields).ok(), "a request");
}

void ParseWholeNodes(benchmark::State& state) {
  const FleetGenerator generator({.large_nodes = true});
  std::vector<std::string> nodes(state.range(0));
  for (size_t node = 0; node < nodes.size(); ++node) generator.AppendNode(node, 1, nodes[node]);
  const std::string body = RequestStart(doc::ToJson(BenchPod())) + RequestEnd(nodes);
  const doc::Selection fields = decision::Pod::Fields(*BenchConfig());
  scheduler::NodesRequest request;
  for ([[maybe_unused]] auto each : state) Require(request.Parse(body, fields).ok(), "a request");
}

void FirstEvaluation(benchmark::State& state, FleetGenerator::Options options) {
  const LoadedFleet loaded{Lists(FleetGenerator(options))};
  const decision::Pod pod = decision::Pod::From(BenchPod(), loaded.view);
  NoImages images;
  const matcher::CheckPtr check =
      decision::NeedsOf(pod, loaded.view, images, decision::Tags::kAsCached).needs.at(0).check;
  for ([[maybe_unused]] auto each : state) {
    matcher::VerdictTable table;
    table.Update(*check, *loaded.view.index, decision::kStepsPerCall);
    Require(matcher::Count(table.fits()) == kFleetSize / 2, "half of the nodes to fit");
  }
}

template <auto kVerb, size_t kStep>
void WarmVerb(benchmark::State& state) {
  const FleetGenerator generator({});
  static const LoadedFleet* const loaded = new LoadedFleet(Lists(generator));
  const std::vector<std::string> bodies = Requests(generator, state.range(0), kStep);
  NoImages images;
  scheduler::Observer observer;
  metrics::Registry registry;
  scheduler::Verbs verbs(images, nullptr, observer, registry);
  std::string reply;
  size_t call = 0;
  for ([[maybe_unused]] auto each : state) {
    Require((verbs.*kVerb)(bodies[call++ % bodies.size()], loaded->view, reply).ok(), "a reply");
  }
  Require(reply.size() > bodies[0].size() / 4, "many nodes in the reply");
}

// From a watch event's bytes to the verdicts of the new snapshot.
void PublishOneChange(benchmark::State& state) {
  const FleetGenerator generator({});
  LoadedFleet loaded{Lists(generator)};
  const decision::Pod pod = decision::Pod::From(BenchPod(), loaded.view);
  NoImages images;
  decision::Decider decider;
  std::string json;
  uint64_t revision = 0;
  for ([[maybe_unused]] auto each : state) {
    json.clear();
    ++revision;
    generator.AppendNodeFeature(revision * 7919 % kFleetSize, 1, revision, json);
    loaded.fleet.Put(*loaded.reader.ReadNodeFeature(json));
    loaded.view.index = loaded.fleet.Publish();
    benchmark::DoNotOptimize(decider.Decide(pod, loaded.view, images));
  }
  Require(loaded.view.index->version() == revision + 1, "a snapshot for each change");
}

void RegisterAll() {
  using benchmark::RegisterBenchmark;
  const FleetGenerator::Options usual;
  for (const auto& [name, options] :
       {std::pair("usual", usual),
        std::pair("managed_fields", FleetGenerator::Options{.managed_fields = true}),
        std::pair("unique_pci", FleetGenerator::Options{.unique_pci = true})}) {
    RegisterBenchmark(absl::StrCat("RapidJsonPass/", name).c_str(), RapidJsonPass, options)
        ->Iterations(1)
        ->Repetitions(3);
    RegisterBenchmark(absl::StrCat("LoadFleet/", name).c_str(), LoadFleet, options)
        ->Iterations(1)
        ->Repetitions(3);
    if (options.managed_fields) continue;
    RegisterBenchmark(absl::StrCat("FirstEvaluation/", name).c_str(), FirstEvaluation, options)
        ->Iterations(200);
  }
  RegisterBenchmark("ParseUnseenNodeFeature", ParseUnseenNodeFeature);
  RegisterBenchmark("ParseRequest", ParseRequest)->Arg(1)->Arg(500)->Arg(5000);
  RegisterBenchmark("ParseWholeNodes", ParseWholeNodes)->Arg(500);
  RegisterBenchmark("WarmFilter", WarmVerb<&scheduler::Verbs::Filter, 1>)->Arg(500)->Arg(5000);
  RegisterBenchmark("WarmPrioritize", WarmVerb<&scheduler::Verbs::Prioritize, 2>)->Arg(2500);
  RegisterBenchmark("PublishOneChange", PublishOneChange)->Iterations(5000);
}

}  // namespace
}  // namespace nodefit::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  benchmark::SetDefaultTimeUnit(benchmark::kMicrosecond);
  nodefit::bench::RegisterAll();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
