// Every bound on the work of the analysis. Past one, something is unknown, and so takes a ballot or is not
// judged. Bounds count work and not time, so no result depends on the machine. docs/architecture.md says what
// each costs.
#pragma once

#include "lib/base.h"

// clang-format off
#define LIMITS(X) \
    X(LIMIT_UNIT_TOKENS, "unit-tokens", 8 << 20) \
    X(LIMIT_RUN_TOKENS, "run-tokens", 48 << 20) \
    X(LIMIT_INCLUDE_DEPTH, "include-depth", 200) \
    X(LIMIT_ARGUMENT_DEPTH, "argument-depth", 256) \
    X(LIMIT_STATEMENT_DEPTH, "statement-depth", 10000) \
    X(LIMIT_PASTED_NAMES, "pasted-names", 4096) \
    X(LIMIT_PASSES, "passes", 32) \
    X(LIMIT_PASS_TOKENS, "pass-tokens", 12000) \
    X(LIMIT_ATTEMPTS, "attempts", 3) \
    X(LIMIT_INSTANCE_TOKENS, "instance-tokens", 30000) \
    X(LIMIT_KERNEL_INSTANCES, "kernel-instances", 200) \
    X(LIMIT_INSTANCES, "instances", 400) \
    X(LIMIT_NEEDED_INSTANCES, "needed-instances", 4000) \
    X(LIMIT_CANDIDATES, "candidates", 8) \
    X(LIMIT_ALIAS_DEPTH, "alias-depth", 8) \
    X(LIMIT_ELEMENTS, "elements", 32) \
    X(LIMIT_STATEMENTS, "statements", 20000) \
    X(LIMIT_TRIPS, "trips", 8) \
    X(LIMIT_CONTEXTS, "contexts", 96) \
    X(LIMIT_CALL_DEPTH, "call-depth", 2000) \
    X(LIMIT_HOST_CALL_DEPTH, "host-call-depth", 3) \
    X(LIMIT_CANDIDATE_RUNS, "candidate-runs", 1000) \
    X(LIMIT_RECORD_DEPTH, "record-depth", 3)
// clang-format on

#define LIMIT_ID(id, name, value) id,
typedef enum { LIMITS(LIMIT_ID) LIMIT_COUNT } Limit;

extern int limits[LIMIT_COUNT];

const char *limit_name(Limit limit);

// Reads SHFLSYNC_LIMITS, such as `trips=2,instances=0`. False with an error if it holds anything else.
bool limits_read(GError **error);
