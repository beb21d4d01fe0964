#include <algorithm>
#include <iostream>
#include <random>

#include "CLI/CLI.hpp"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "bench/fleet_generator.h"
#include "bench/load_driver.h"
#include "extender/io/system/files.h"
#include "matcher/base/text.h"
#include "matcher/doc/encoding.h"
#include "matcher/doc/json.h"

namespace nodefit::bench {
namespace {

template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.status().message()));
  return *std::move(result);
}

// Each as JSON.
std::vector<std::string> ReadNodeLines(const std::string& path) {
  std::vector<std::string> nodes =
      SplitList(OrThrow(doc::DecodeText(OrThrow(ReadFile(path)))), '\n');
  if (nodes.empty()) throw std::runtime_error(path + ": the file lists no node");
  for (std::string& node : nodes) {
    if (node[0] != '{') node = doc::ToJson(doc::Value::String(absl::StripPrefix(node, "node/")));
  }
  return nodes;
}

std::vector<std::string> ShuffledLists(std::vector<std::string> nodes, size_t count) {
  const size_t offered = count == 0 ? nodes.size() : std::min(count, nodes.size());
  // So many orders that no cache or branch predictor can learn them.
  std::vector<std::string> lists(16);
  std::mt19937 random(1);
  for (std::string& list : lists) {
    std::shuffle(nodes.begin(), nodes.end(), random);
    list = RequestEnd({nodes.begin(), nodes.begin() + offered});
  }
  return lists;
}

std::vector<std::string> ListsAsGiven(const std::vector<std::string>& lines) {
  std::vector<std::string> lists;
  for (auto first = lines.begin(); first != lines.end();) {
    const auto end = std::find(first, lines.end(), R"("--")");
    lists.push_back(RequestEnd({first, end}));
    first = end == lines.end() ? end : end + 1;
  }
  return lists;
}

doc::Value Number(double value) {
  return doc::Value(doc::Value::Kind::kNumber, absl::StrFormat("%.1f", value));
}

// The median of each fifth of the run, which shows how steady it was.
doc::Value MediansOfParts(const std::vector<double>& latencies) {
  const size_t parts = std::min<size_t>(5, latencies.size());
  const auto start = [&](size_t part) {
    return latencies.begin() + part * latencies.size() / parts;
  };
  doc::Value medians = doc::Value::List();
  for (size_t part = 0; part < parts; ++part) {
    medians.Append(Number(Percentile({start(part), start(part + 1)}, 50)));
  }
  return medians;
}

void Print(const Samples& samples, bool json) {
  doc::Value all = doc::Value::Map();
  std::string table =
      absl::StrFormat("%-8s %8s %10s %10s %10s\n", "", "calls", "p50 us", "p99 us", "p99.9 us");
  for (const auto& [name, latencies] : samples) {
    doc::Value row = doc::Value::Map().Set("calls", doc::Value::Integer(std::ssize(latencies)));
    absl::StrAppendFormat(&table, "%-8s %8d", name, latencies.size());
    for (const double percent : {50.0, 99.0, 99.9}) {
      const doc::Value value = Number(Percentile(latencies, percent));
      row.Set(absl::StrFormat("p%g", percent), value);
      absl::StrAppendFormat(&table, " %10s", value.text());
    }
    row.Set("parts", MediansOfParts(latencies));
    table += '\n';
    all.Set(name, std::move(row));
  }
  std::cout << (json ? doc::ToPrettyJson(all) : table);
}

int LoadMain(int argc, char** argv) {
  Load load{.address = "127.0.0.1:8888", .verb = "filter", .per_second = 200, .seconds = 10};
  std::string pod_file;
  std::string nodes_file;
  size_t count = 0;
  bool in_order = false;
  bool first_calls = false;
  bool turns = false;
  bool json = false;
  CLI::App app("Measures a nodefit's latency over plain HTTP, beside that of moving the bytes.");
  app.option_defaults()->always_capture_default();
  app.add_option("--address", load.address, "nodefit's HOST:PORT");
  app.add_option("--verb", load.verb)->check(CLI::IsMember({"filter", "prioritize"}));
  app.add_option("--pod", pod_file, "A file of Pods, which are sent in turn")->required();
  app.add_option("--nodes", nodes_file, "A file with a node's name, or JSON, on each line")
      ->required();
  app.add_option("--count", count, "How many of the nodes a call offers, at random; 0 is all");
  app.add_flag("--in-order", in_order, "Send the nodes as listed; a line with -- ends each call's")
      ->excludes("--count");
  app.add_option("--rate", load.per_second, "Calls a second")->check(CLI::Range(0.1, 100'000.0));
  app.add_option("--seconds", load.seconds, "For each side that is compared")
      ->check(CLI::Range(0.1, 3600.0));
  app.add_flag("--first-calls", first_calls, "Compare each Pod's first call with its second");
  app.add_flag("--turns", turns, "Compare all the Pods in turn with the first alone")
      ->excludes("--first-calls");
  app.add_flag("--json", json, "Print JSON");
  CLI11_PARSE(app, argc, argv);

  const absl::Status read =
      ForEachObject({pod_file}, [&](const doc::Value& pod, const std::string&) {
        load.pods.push_back(RequestStart(doc::ToJson(pod)));
        return absl::OkStatus();
      });
  if (!read.ok()) throw std::runtime_error(std::string(read.message()));
  if (load.pods.empty()) throw std::runtime_error(pod_file + ": the file holds no Pod");
  const std::vector<std::string> nodes = ReadNodeLines(nodes_file);
  load.node_lists = in_order ? ListsAsGiven(nodes) : ShuffledLists(nodes, count);
  const auto measure = first_calls ? MeasureFirstCalls
                       : turns     ? MeasureTurns
                                   : MeasureAgainstFloors;
  Print(measure(load), json);
  return 0;
}

}  // namespace
}  // namespace nodefit::bench

int main(int argc, char** argv) {
  try {
    return nodefit::bench::LoadMain(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "nodefit-load: " << error.what() << "\n";
    return 2;
  }
}
