#include "merge/counts/kinds.h"

const KindInfo kinds[KIND_COUNT] = {
    [KIND_ARCS] = {"arcs", RULE_ADD},
    [KIND_INTERVAL] = {"interval", RULE_ADD},
    [KIND_POW2] = {"pow2", RULE_ADD},
    [KIND_TOPN] = {"topn", RULE_VALUES},
    [KIND_INDIRECT_CALL] = {"indirect-call", RULE_VALUES},
    [KIND_AVERAGE] = {"average", RULE_ADD},
    [KIND_IOR] = {"ior", RULE_OR},
    [KIND_TIME] = {"first-run-time", RULE_EARLIEST},
    [KIND_CONDITIONS] = {"conditions", RULE_OR},
    [KIND_PATHS] = {"paths", RULE_OR},
    [KIND_SAMPLES] = {"samples", RULE_ADD},
    [KIND_CALLS] = {"calls", RULE_VALUES},
    [KIND_SUMMARY] = {"summary", RULE_OF_DIALECT},
    [KIND_VTABLES] = {"vtables", RULE_VALUES},
};
