// What `shflsync explain` prints.
#pragma once

#include "lib/report/page.h"

// The finding, what its verdict means, and each route to it with a picture of the lanes that arrive.
void explain_finding(const Finding *finding, Page *page);

void explain_rule(RuleId id, Page *page);

// One line for each rule.
void explain_all_rules(Page *page);
