#include <fstream>
#include <iostream>

#include "CLI/CLI.hpp"
#include "bench/fleet_server.h"

namespace nodefit::bench {
namespace {

int FleetMain(int argc, char** argv) {
  FleetGenerator::Options options;
  size_t nodes = 5000;
  std::string what;
  std::vector<std::pair<std::string, std::string>> files;
  CLI::App app("Generates a fleet of Nodes and NodeFeatures.");
  app.add_option("WHAT", what,
                 "names, nodes or all: print those, one a line; serve: act as the API server")
      ->required()
      ->check(CLI::IsMember({"names", "nodes", "all", "serve"}));
  app.add_option("--nodes", nodes)->capture_default_str()->check(CLI::PositiveNumber);
  app.add_option("--seed", options.seed)->capture_default_str();
  app.add_flag("--unique-pci", options.unique_pci, "Give every node a PCI list of its own");
  app.add_flag("--managed-fields", options.managed_fields, "Add what an API server adds");
  app.add_flag("--large-nodes", options.large_nodes, "Make Nodes of 12 KB");
  app.add_option("--list", files, "A part of a list's path, and a file with an item on each line");
  CLI11_PARSE(app, argc, argv);

  const FleetGenerator generator(options);
  if (what == "serve") {
    FleetServer::Lists lists;
    for (const auto& [text, path] : files) {
      std::ifstream file(path);
      std::string& items = lists[text];
      for (std::string line; std::getline(file, line);) items += (items.empty() ? "" : ",") + line;
    }
    const Listener listener;
    std::cout << listener.address() << std::endl;
    FleetServer(generator, nodes, std::move(lists)).Serve(listener);
  }
  for (size_t node = 0; node < nodes; ++node) {
    std::string lines = what == "names" ? generator.Name(node) : "";
    if (what != "names") generator.AppendNode(node, 1, lines);
    if (what == "all") generator.AppendNodeFeature(node, 1, 0, lines += '\n');
    std::cout << lines << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace nodefit::bench

int main(int argc, char** argv) {
  try {
    return nodefit::bench::FleetMain(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "nodefit-fleet: " << error.what() << "\n";
    return 2;
  }
}
