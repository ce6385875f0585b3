// `shflsync: ignore[rule, rule]` on a line or alone on the line before it, and `shflsync: ignore-file[rule]`
// anywhere. Without brackets they stand for every rule. `shflsync: uniform` is placed like `ignore`.
#pragma once

#include "lib/finding.h"

bool is_suppressed(RuleId rule, Span span);
bool is_stated_uniform(Span span);
