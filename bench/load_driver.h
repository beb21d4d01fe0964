#pragma once

#include <map>
#include <string>
#include <vector>

namespace nodefit::bench {

// Latencies in microseconds, by what was measured.
using Samples = std::map<std::string, std::vector<double>>;

struct Load {
  std::string address;
  std::string verb;
  // The two parts of a request's body. Each list is gone through in turn.
  std::vector<std::string> pods;
  std::vector<std::string> node_lists;
  double per_second;
  double seconds;
};

// Sends at a fixed rate, in alternating stretches, to three servers:
// - "nodefit";
// - "floor", which reads the same request on a blocking socket and returns as many bytes;
// - "server", which does the same through nodefit's HTTP server.
// A latency counts from when the call was due, so a stall is charged to every call that it delays.
Samples MeasureAgainstFloors(const Load& load);

// Likewise, but all to nodefit: "turns" goes through the Pods, and "one" keeps to the first.
Samples MeasureTurns(const Load& load);

// Sends each Pod twice, and gives the "first" and "warm" latencies.
Samples MeasureFirstCalls(const Load& load);

// REQUIRES: `samples` is not empty.
double Percentile(std::vector<double> samples, double percent);

}  // namespace nodefit::bench
