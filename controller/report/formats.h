#pragma once

#include <string>

#include "proto/result.pb.h"

namespace lockstep {

// Each gives the whole content of a file, from the result alone.

// One page that needs no network.
std::string render_html(const pb::Result& result);
std::string render_xlsx(const pb::Result& result);
// A row for each measurement.
std::string render_csv(const pb::Result& result);
// A row for each host, and each network pair, of each measurement.
std::string render_host_csv(const pb::Result& result);
// HdrHistogram's percentile distribution, in milliseconds, for each measurement that has one.
std::string render_hgrm(const pb::Result& result);
// JUnit's XML: a test case for each check or, with none, for each figure.
std::string render_junit(const pb::Result& result);
// Google Benchmark's JSON.
std::string render_gbench(const pb::Result& result);
// Prometheus's text format.
std::string render_prometheus(const pb::Result& result);

}  // namespace lockstep
