// The files that other programs read. The same coverage gives the same bytes.
#pragma once

#include "tools/report/coverage.h"
#include "tools/report/sink.h"

typedef void ReportWriter(const Coverage *coverage, Sink *sink);

// For lcov and genhtml. The second has a section for each label, with every source that it ran
// anything of, and then one without a name for the sources that none did.
ReportWriter tracefile_write, tracefile_write_by_label;

ReportWriter cobertura_write;

// gcovr's JSON, with more members.
ReportWriter json_report_write;
